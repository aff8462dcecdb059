// Calls with frames that the user gave, in a protocol that is known only by its layout.
#pragma once

#include <ringmux/load/caller.hpp>
#include <string>
#include <vector>

#include "frame_layout.hpp"
#include "hex.hpp"

namespace ringmux::load {

struct frame_script {
  frame_layout layout;
  /// Each holds all of the layout's fields. They are sent in turn.
  std::vector<std::string> frames;
  /// Whether a reply must equal its request, but for the id.
  bool expect_echo = false;
  byte_pattern expected_start;
};

[[nodiscard]] target_maker make_frame_target(frame_script script);

}  // namespace ringmux::load

// The options that describe a protocol without code.
#pragma once

#include <string>

#include "frame_workload.hpp"
#include "option_parser.hpp"
#include "settings.hpp"

namespace ringmux::load {

class frame_options {
 public:
  /// Adds them to the parser, which outlives this.
  explicit frame_options(option_parser& parser);

  /// After parsing. If they were given, reads the frames and makes them what the run sends.
  void apply(load_settings& settings);

 private:
  [[nodiscard]] std::vector<std::string> read_frames() const;

  const option_parser* parser_;
  frame_script script_;
  /// The hex, or a file's path.
  std::string source_;
};

}  // namespace ringmux::load

// Turns the program's arguments into settings.
#pragma once

#include <cstdint>
#include <ringmux/load.hpp>
#include <string>
#include <variant>
#include <vector>

#include "settings.hpp"

namespace ringmux::load {

/// The defaults and the limits depend on it.
struct machine {
  std::size_t cores = 1;
  std::uint64_t memory = 0;
};

struct help_text {
  std::string text;
};

using command = std::variant<load_settings, serve_settings, merge_settings, help_text>;

/// `arguments` leaves out the program's name. Reads the files of frames that it names. Throws `usage_error`.
[[nodiscard]] command parse_command_line(std::vector<std::string> arguments, const machine& host,
                                         const std::vector<named_workload>& workloads);

}  // namespace ringmux::load

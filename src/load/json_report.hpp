// A run as JSON, and back. docs/load.md lists the keys, and says when `format` has to change.
#pragma once

#include <string>
#include <string_view>

#include "measurement.hpp"
#include "settings.hpp"

namespace ringmux::load {

/// One line of ASCII.
[[nodiscard]] std::string json_report(const load_settings& settings, const measurement& found);

/// Enough to report a run again, but not to repeat it.
struct stored_run {
  load_settings settings;
  measurement found;
};

/// Ignores keys that it does not know. Throws `usage_error`.
[[nodiscard]] stored_run read_json_report(std::string_view text);

}  // namespace ringmux::load

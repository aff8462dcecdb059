// Writes up a run, for people or for programs.
#pragma once

#include <string>

#include "measurement.hpp"
#include "settings.hpp"

namespace ringmux::load {

/// A few lines for a terminal, with no control character but their ends.
[[nodiscard]] std::string summary_report(const load_settings& settings, const measurement& found);

/// One line of ASCII. docs/load.md lists the keys, and says when `format` has to change.
[[nodiscard]] std::string json_report(const load_settings& settings, const measurement& found);

}  // namespace ringmux::load

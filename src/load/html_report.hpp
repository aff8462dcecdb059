// A run as one web page, which has no script and loads nothing.
#pragma once

#include <string>
#include <vector>

#include "measurement.hpp"
#include "settings.hpp"

namespace ringmux::load {

[[nodiscard]] std::string html_report(const load_settings& settings, const measurement& found,
                                      const std::vector<std::string>& breaches);

}  // namespace ringmux::load

// Holds a run against its thresholds.
#pragma once

#include <string>
#include <vector>

#include "measurement.hpp"
#include "settings.hpp"

namespace ringmux::load {

/// A line for each reason why the run failed; none if it passed.
[[nodiscard]] std::vector<std::string> breaches(const thresholds& limits, const measurement& found);

}  // namespace ringmux::load

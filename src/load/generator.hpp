// Carries out one run: the cores, the pool, and the tool's own server if there is no target.
#pragma once

#include "measurement.hpp"
#include "settings.hpp"

namespace ringmux::load {

/// Blocks until the run is over. Throws `setup_error` if it cannot start.
[[nodiscard]] measurement generate_load(const load_settings& settings);

}  // namespace ringmux::load

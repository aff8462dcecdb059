// An echo server for any length-prefixed frames, which misbehaves as often as it is told to.
#pragma once

#include "settings.hpp"

namespace ringmux::load {

/// On a reactor. What befalls a request depends on the seed, on which connection it is, and on its place there.
[[nodiscard]] server serve_badly(const serve_settings& settings, server_options options);

}  // namespace ringmux::load

// The server that answers each request with its own body.
#pragma once

#include <ringmux/ringmux.hpp>

#include "settings.hpp"

namespace ringmux::load {

struct echo {
  bytes operator()(bytes request) const noexcept { return request; }
};

/// They admit every size that the generator can send.
[[nodiscard]] server_options echo_options();

/// Prints the address that it listens on, and serves until SIGINT or SIGTERM. Call it before any thread has started.
/// Throws `setup_error` if it cannot listen.
void serve_until_interrupted(const serve_settings& settings);

}  // namespace ringmux::load

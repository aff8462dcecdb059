// Opening the listening sockets of an address.
#pragma once

#include <vector>

#include "net/address.hpp"
#include "reactor/reactor_set.hpp"

namespace ringmux::detail {

/// Any thread. Listens on every address of a name that this machine has, all on one port; for a name, it blocks to
/// look that up. Throws `setup_error`.
[[nodiscard]] std::vector<listening_socket> listen_on(reactor_set& reactors, const address& where);

}  // namespace ringmux::detail

// Looking up names on a worker thread.
#pragma once

#include <ringmux/core/future.hpp>
#include <vector>

#include "net/address.hpp"
#include "reactor/reactor_set.hpp"

namespace ringmux::detail {

using socket_addresses = std::vector<socket_address>;

/// Any thread. The list is never empty, and the future is ready at once for an address that needs no look-up.
[[nodiscard]] future<result<socket_addresses>> resolve(reactor_set& reactors, const address& target);

}  // namespace ringmux::detail

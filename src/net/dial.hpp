// Making one connection to an address.
#pragma once

#include <ringmux/core/result.hpp>
#include <ringmux/core/task.hpp>
#include <ringmux/core/time.hpp>

#include "net/address.hpp"
#include "reactor/reactor.hpp"

namespace ringmux::detail {

/// Looks the name up afresh, and tries each of its addresses in turn, for `timeout` each. Fails as `unreachable`. The
/// stream is not yet receiving, and needs a listener.
task<result<stream_ptr>> dial(reactor& core, const address& target, duration timeout);

}  // namespace ringmux::detail

// Waiting to be told to stop.
#pragma once

#include <ringmux/core/future.hpp>

namespace ringmux {

/// On a reactor. Gives SIGINT or SIGTERM, whichever comes first after this call; throws `failure` if cancelled.
///
/// The two signals are caught only while some such future is pending, and their old handling then comes back, so a
/// second Ctrl-C ends a program that is slow to stop. At most 64 can be pending.
[[nodiscard]] future<int> wait_for_signal();

}  // namespace ringmux

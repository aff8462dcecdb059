// A stage that keeps frames apart in time.
#pragma once

#include <ringmux/core/time.hpp>

namespace ringmux {

/// After the kernel has taken a frame, the next waits for `gap`, or for as long as that frame takes at
/// `bytes_per_second`, whichever is longer. Time that was not used is not made up. Each connection is paced on its
/// own, and a channel keeps its gap across a reconnect.
///
/// Wherever it is listed, calls wait for it before they are bound, so they can still expire or be cancelled.
struct pace {
  duration gap{};
  double bytes_per_second = 0;  ///< 0 for no limit
};

}  // namespace ringmux

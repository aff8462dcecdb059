// A flag that one thread sets and one other thread waits for.
#pragma once

#include <atomic>
#include <cstdint>
#include <ringmux/core/time.hpp>

namespace ringmux::detail {

/// The waiter may destroy it as soon as it has seen it set.
class event {
 public:
  void set() noexcept;

  /// Blocks. A reactor that waits here still runs the errands of threads that are waiting for it.
  void wait() noexcept;

 private:
  enum phase : std::uint32_t { clear, waited_for, raised };  // a futex has 32 bits

  std::atomic<phase> phase_ = clear;
};

}  // namespace ringmux::detail

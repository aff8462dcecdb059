#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>
#include <ringmux/core/event.hpp>
#include <ringmux/core/scheduler.hpp>

#include "core/simulated_thread.hpp"

// A bare futex, because std::atomic::notify_one may not be called on an object that the waiter has destroyed, while a
// futex wake on such an address is at worst a spurious wake-up for its next user.

namespace ringmux::detail {

void event::set() noexcept {
  if (phase_.exchange(raised, std::memory_order_acq_rel) == waited_for)
    syscall(SYS_futex, &phase_, FUTEX_WAKE_PRIVATE, 1);
}

void event::wait() noexcept {
  if (simulated_thread::current != nullptr)
    return simulated_thread::current->block_until([this] { return phase_.load() == raised; });
  scheduler* const here = current_scheduler;
  const timespec errand_interval{.tv_sec = 0, .tv_nsec = 200'000};
  phase seen = clear;
  phase_.compare_exchange_strong(seen, waited_for, std::memory_order_acq_rel);
  while (phase_.load(std::memory_order_acquire) != raised) {
    if (here != nullptr) here->serve_errands();
    syscall(SYS_futex, &phase_, FUTEX_WAIT_PRIVATE, waited_for, here != nullptr ? &errand_interval : nullptr);
  }
}

}  // namespace ringmux::detail

// The clock, and waiting for it.
#pragma once

#include <ringmux/core/task.hpp>
#include <ringmux/core/time.hpp>
#include <ringmux/reactor/timer_queue.hpp>

namespace ringmux {
namespace detail {

[[nodiscard]] timer_queue& timers_of(scheduler& core) noexcept;

/// `When` is a `duration` or a `time_point`.
template <class When>
class [[nodiscard]] sleep_awaiter final : public std::suspend_always, resumer, timer {
 public:
  using value_type = void;
  using is_sleep = void;

  explicit sleep_awaiter(When when) noexcept : when_(when) {}
  /// Only before it is awaited.
  sleep_awaiter(sleep_awaiter&& other) noexcept : sleep_awaiter(other.when_) {}
  sleep_awaiter& operator=(sleep_awaiter&&) = delete;
  ~sleep_awaiter() {
    if (queue_ != nullptr) queue_->cancel(*this);
  }

  template <class Promise>
  void await_suspend(std::coroutine_handle<Promise> sleeping) {
    task_root& root = root_of(sleeping);
    bind(root, sleeping);
    queue_ = &timers_of(root.home());
    if constexpr (std::same_as<When, time_point>) {
      queue_->set_at(*this, when_);
    } else {
      queue_->set_after(*this, when_);
    }
  }

 private:
  // Not through the root, which may have left the CPU's cache.
  void expire() noexcept override { current_scheduler->schedule(static_cast<resumer&>(*this)); }

  When when_;
  timer_queue* queue_ = nullptr;
};

}  // namespace detail

/// A fresh reading of this core's clock; on other threads, of the steady clock.
[[nodiscard]] time_point now() noexcept;

/// `co_await sleep(50ms)` suspends a task for at least that long.
inline detail::sleep_awaiter<duration> sleep(duration length) noexcept {
  return detail::sleep_awaiter<duration>(length);
}

inline detail::sleep_awaiter<time_point> sleep_until(time_point due) noexcept {
  return detail::sleep_awaiter<time_point>(due);
}

}  // namespace ringmux

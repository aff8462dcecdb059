// Suspending a task until something else on its core says so.
#pragma once

#include <ringmux/core/task.hpp>

namespace ringmux {
namespace detail {

/// A condition variable for the tasks of one core.
class wait_list {
 public:
  class awaiter final : public std::suspend_always, resumer {
   public:
    explicit awaiter(wait_list& waited) noexcept : list_(waited) {}

    template <class Promise>
    void await_suspend(std::coroutine_handle<Promise> waiting) noexcept {
      bind(root_of(waiting), waiting);
      list_.waiting_.push_back(*this);
    }

   private:
    wait_list& list_;
  };

  [[nodiscard]] awaiter wait() noexcept { return awaiter(*this); }
  [[nodiscard]] bool empty() const noexcept { return waiting_.empty(); }

  void wake_all() noexcept {
    if (!empty()) current_scheduler->schedule_all(waiting_);
  }

 private:
  list<job> waiting_;
};

class yield_awaiter final : public std::suspend_always, resumer {
 public:
  template <class Promise>
  void await_suspend(std::coroutine_handle<Promise> yielding) noexcept {
    bind(root_of(yielding), yielding);
    schedule();
  }
};

}  // namespace detail

/// `co_await yield()` lets the core's other tasks, timers and I/O run.
[[nodiscard]] inline detail::yield_awaiter yield() noexcept { return {}; }

}  // namespace ringmux

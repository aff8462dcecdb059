// Letting a cancelled task wait, without blocking its core, for work that uses its frame.
#pragma once

#include <ringmux/core/task.hpp>

namespace ringmux::detail {

/// Put `co_await begin()` before the wait for such work, and `co_await end()` after it. A task that was cancelled
/// meanwhile gets no further than `end`. `Stop` is what `dependant::try_stop` does.
template <class Stop>
class dependence final : dependant {
 public:
  explicit dependence(Stop stop) noexcept : stop_(std::move(stop)) {}

  class step : public std::suspend_always {
   public:
    explicit step(dependant* next) noexcept : next_(next) {}

    template <class Promise>
    [[nodiscard]] bool await_suspend(std::coroutine_handle<Promise> waiting) const noexcept {
      task_root& root = root_of(waiting);
      root.set_dependant(next_);
      return next_ == nullptr && root.cancel_wanted();
    }

   private:
    dependant* next_;
  };

  [[nodiscard]] step begin() noexcept { return step(this); }
  [[nodiscard]] step end() noexcept { return step(nullptr); }

 private:
  bool try_stop() noexcept override { return stop_(); }

  Stop stop_;
};

}  // namespace ringmux::detail

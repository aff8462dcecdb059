// The producing end of a future, for bringing an outcome from other code into a task.
#pragma once

#include <ringmux/core/future.hpp>

namespace ringmux {

/// Any thread may set it, once. Dropping it unset ends the future with `cancelled`.
template <class T = void>
class promise {
 public:
  promise() : state_(std::make_unique<detail::outcome_state<T>>().release()), future_(state_) {}
  promise(promise&& other) noexcept : state_(std::exchange(other.state_, nullptr)), future_(std::move(other.future_)) {}
  promise& operator=(promise other) noexcept {
    std::swap(state_, other.state_);
    std::swap(future_, other.future_);
    return *this;
  }
  ~promise() {
    if (state_ == nullptr) return;
    state_->set_error(error(errc::cancelled, "the promise was dropped without a value"));
    state_->complete(detail::wake::later);
  }

  /// Only the first call gives a valid future. Cancelling that future has no effect on the promise.
  [[nodiscard]] future<T> get_future() noexcept { return std::move(future_); }

  template <class... Arguments>
  void set_value(Arguments&&... arguments) {
    unset().set_value(std::forward<Arguments>(arguments)...);
    std::exchange(state_, nullptr)->complete(detail::wake::later);
  }

  void set_exception(std::exception_ptr thrown) {
    if (!thrown) throw setup_error("set_exception was given an empty exception_ptr: use set_value if nothing failed");
    unset().set_exception(std::move(thrown));
    std::exchange(state_, nullptr)->complete(detail::wake::later);
  }

 private:
  detail::outcome_state<T>& unset() {
    if (state_ == nullptr) detail::throw_already_used("promise");
    return *state_;
  }

  detail::outcome_state<T>* state_;
  future<T> future_;
};

}  // namespace ringmux

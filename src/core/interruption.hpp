// Lets a core that has to wait for a worker keep that worker from waiting for the core.
#pragma once

#include <mutex>
#include <ringmux/core/event.hpp>

namespace ringmux::detail {

class interruption {
 public:
  /// That of the function which this thread is running for a task, if any.
  static constinit thread_local interruption* current;

  /// Any thread. Ends the wait that is under way, and every later one.
  void raise() noexcept {
    const std::scoped_lock lock(mutex_);
    raised_ = true;
    if (waiting_ != nullptr) waiting_->set();
  }

  /// Returns when `awaited` is set, by its own source or by `raise`.
  void wait_for(event& awaited) noexcept {
    if (watch(&awaited)) awaited.wait();
    watch(nullptr);
  }

 private:
  bool watch(event* awaited) noexcept {
    const std::scoped_lock lock(mutex_);
    waiting_ = awaited;
    return !raised_;
  }

  std::mutex mutex_;
  event* waiting_ = nullptr;
  bool raised_ = false;
};

}  // namespace ringmux::detail

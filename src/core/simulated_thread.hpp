// What a simulation does in place of the things that need a second thread, or the real clock.
#pragma once

#include <ringmux/core/function_ref.hpp>
#include <ringmux/core/scheduler.hpp>
#include <ringmux/core/time.hpp>

namespace ringmux::detail {

/// A thread that plays all the cores and workers of a simulation in turn.
class simulated_thread {
 public:
  /// Null on any other thread.
  static inline constinit thread_local simulated_thread* current = nullptr;

  [[nodiscard]] virtual time_point now() const noexcept = 0;

  /// Plays everything that is not on the stack until `done`. Ends the program if that can never come.
  virtual void block_until(function_ref<bool()> done) noexcept = 0;

  /// Runs `errand` as `core`, at once. False if that is not a running core of this simulation.
  virtual bool run_errand(scheduler& core, function_ref<bool()> errand) noexcept = 0;

 protected:
  ~simulated_thread() = default;
};

}  // namespace ringmux::detail

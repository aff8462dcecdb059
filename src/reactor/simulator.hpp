// How a runtime that is started inside a simulation gets its host and has its cores run.
#pragma once

#include <memory>
#include <ringmux/core/event.hpp>

#include "core/simulated_thread.hpp"
#include "reactor/driver.hpp"

namespace ringmux::detail {

class reactor;

class simulator : public simulated_thread {
 public:
  /// Null on a thread that has none.
  [[nodiscard]] static simulator* of_this_thread() noexcept { return static_cast<simulator*>(current); }

  [[nodiscard]] virtual std::size_t available_cores() const noexcept = 0;
  [[nodiscard]] virtual std::unique_ptr<host> make_host() = 0;

  /// Takes the place of the core's thread, and sets `ended` where that would.
  virtual void start(std::shared_ptr<reactor> core, event& ended) = 0;

  /// As `block_until`, but throws `setup_error` if `done` can never come.
  virtual void run_until(function_ref<bool()> done) = 0;

 protected:
  ~simulator() = default;
};

}  // namespace ringmux::detail

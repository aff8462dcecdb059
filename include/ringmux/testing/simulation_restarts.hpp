// Killing and restarting a server in a simulation.
#pragma once

#include <concepts>
#include <optional>
#include <ringmux/reactor/sleep.hpp>
#include <ringmux/testing/simulation.hpp>

namespace ringmux::testing {

/// For `span`, keeps dropping what `start` gave, usually a `server`, and calling `start` again a little later. Ends
/// with one that is running. `simulated` and `start` must outlive the task.
template <std::invocable Start>
task<std::invoke_result_t<Start&>> keep_restarting(simulation& simulated, Start& start, duration span,
                                                   fault_pace pace = {}) {
  const time_point end = detail::later(now(), span);
  std::optional<std::invoke_result_t<Start&>> running;
  const auto some_time = [&](duration length) { return std::min(detail::later(now(), length), end); };
  for (running.emplace(start()); true; running.emplace(start())) {
    co_await sleep_until(some_time(simulated.gap_before_fault(pace)));
    if (now() >= end) co_return std::move(*running);
    running.reset();
    co_await sleep_until(some_time(simulated.length_of_fault(pace)));
  }
}

}  // namespace ringmux::testing

// Work that goes from one thread to another. Plain threads and workers share the client's CPU, and a client's second
// core shares the server's.
#include <future>

#include "series.hpp"
#include "workload.hpp"

namespace wide {
namespace {

cost blocked_threads(rig& on, std::size_t threads) {
  const ringmux::server server = echo_server(on.server);
  const ringmux::pool<seq> pool(on.client, server.address());
  const bodies sent(load().size);
  return on.time_here([&](std::size_t count) {
    const std::size_t turns = (count / threads) + 1;
    const auto call_in_turn = [&](std::size_t first) {
      for (std::size_t i = first; i < first + turns; ++i) require(*pool.call(sent[i]).get() == sent[i]);
    };
    std::vector<std::future<void>> callers(threads);
    for (std::size_t i = 0; i < threads; ++i) callers[i] = std::async(std::launch::async, call_in_turn, i);
    for (std::future<void>& caller : callers) caller.get();
    return threads * turns;
  });
}

/// One plain thread keeps many calls in flight.
cost one_thread(rig& on, load shape) {
  const ringmux::server server = echo_server(on.server);
  const ringmux::pool<seq> pool(on.client, server.address());
  const bodies sent(shape.size);
  return on.time_here([&](std::size_t count) {
    const std::size_t window = shape.callers;
    auto calls = start_calls(pool, sent, window);
    for (std::size_t i = 0; i < count + window; ++i) {
      require(*calls[i % window].get() == sent[i]);
      if (i < count) calls[i % window] = pool.call(sent[i + window]);
    }
    return count + window;
  });
}

/// The server is on the core that connects, so the callers' core has the other CPU to itself.
cost forwarded_calls(rig& on, std::size_t callers) {
  ringmux::runtime beside_first_core = pinned_runtime({}, 0);
  return time_pool(on, echo_server(beside_first_core), {callers}, {.cores = 1});
}

constexpr auto is_number = [](std::size_t outcome, std::size_t number) { return outcome == number; };

cost hops_to_a_core(rig& on, std::size_t tasks) {
  return time_callers(
      on, tasks, [](std::size_t number) { return ringmux::on_core(0, [number] { return number; }); }, is_number);
}

cost hops_to_a_worker(rig& on, std::size_t tasks) {
  return time_callers(
      on, tasks, [](std::size_t number) { return ringmux::blocking([number] { return number; }); }, is_number);
}

cost spawns_from_a_thread(rig& on, std::size_t window) {
  return on.time_here([&](std::size_t count) {
    std::vector<future<std::size_t>> started(window);
    std::size_t done = 0;
    for (; done < count; done += window) {
      for (std::size_t i = 0; i < window; ++i) started[i] = on.server.spawn([i] { return i; });
      for (std::size_t i = 0; i < window; ++i) require(started[i].get() == i);
    }
    return done;
  });
}

}  // namespace

std::vector<series> crossing_series() {
  return {
      {"thread/blocked", {"threads", {3, 70}}, blocked_threads},
      {"thread/size", sizes(), [](rig& on, std::size_t n) { return one_thread(on, of_size(n)); }},
      {"thread/crowd", crowds("calls"), [](rig& on, std::size_t n) { return one_thread(on, {n}); }},
      {"thread/spawn", crowds("tasks"), spawns_from_a_thread},
      {"thread/blocking", crowds("tasks"), hops_to_a_worker},
      {"core/forward", crowds(), forwarded_calls, {.cores = 2}},
      {"core/on_core", crowds("tasks"), hops_to_a_core, {.cores = 2}},
  };
}

}  // namespace wide

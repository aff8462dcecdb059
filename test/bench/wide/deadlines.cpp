// Calls whose deadlines differ, and calls that end without a reply.
#include "series.hpp"
#include "workload.hpp"

namespace wide {
namespace {

ringmux::server silent_server(rig& on) {
  return ringmux::serve<seq>(on.server, any_port, [](const bytes&) {});
}

cost mixed_deadlines(rig& on, std::size_t callers) {
  const ringmux::server server = echo_server(on.server);
  const ringmux::pool<seq> pool(on.client, server.address());
  const bodies sent(load().size);
  std::minstd_rand random;
  const auto call = [&](std::size_t number) { return pool.call(sent[number], 5s + (random() * 1ns)); };
  return time_callers(on, callers, call, is_echo_of(sent));
}

cost calls_with_deadline(rig& on, std::size_t callers) {
  const ringmux::server server = echo_server(on.server);
  const ringmux::pool<seq> pool(on.client, server.address());
  const bodies sent(load().size);
  const auto call = [&](std::size_t number) { return ringmux::with_deadline(4s, pool.call(sent[number])); };
  return time_callers(on, callers, call, is_echo_of(sent));
}

cost mass_timeouts(rig& on, std::size_t count) {
  const ringmux::server server = silent_server(on);
  const ringmux::pool<seq> pool(on.client, server.address());
  const bodies sent(load().size);
  return time_rounds(on, count, [&]() -> task<> {
    for (auto& call : start_calls(pool, sent, count, 100us)) {
      const result<bytes> reply = co_await call;
      require(!reply && reply.error().kind() == ringmux::errc::timed_out);
    }
  });
}

/// In random order, before they have left.
cost cancellations(rig& on, std::size_t count) {
  const ringmux::server server = echo_server(on.server);
  const ringmux::pool<seq> pool(on.client, server.address());
  const bodies sent(load().size);
  const std::vector<std::size_t> order = shuffled_numbers(count);
  pool.call("connect").get().value();
  return time_rounds(on, count, [&]() -> task<> {
    auto calls = start_calls(pool, sent, count);
    for (const std::size_t i : order) calls[i].cancel();
    for (auto& call : calls) {
      const result<bytes> reply = co_await call;
      require(!reply && reply.error().kind() == ringmux::errc::cancelled);
    }
  });
}

/// The losers are cancelled after they were sent, and their replies come late.
cost race_of_calls(rig& on, std::size_t count) {
  const ringmux::server server = echo_server(on.server);
  const ringmux::pool<seq> pool(on.client, server.address());
  const bodies sent(load().size);
  return time_rounds(on, count, [&]() -> task<> {
    auto calls = start_calls(pool, sent, count);
    const auto first = co_await ringmux::race(calls);
    require(*first.value == sent[first.index]);
  });
}

}  // namespace

std::vector<series> deadline_series() {
  return {
      {"deadline/mixed", crowds(), mixed_deadlines},         {"deadline/with_deadline", crowds(), calls_with_deadline},
      {"deadline/timeouts", crowds("calls"), mass_timeouts}, {"deadline/cancel", crowds("calls"), cancellations},
      {"deadline/race", crowds("calls"), race_of_calls},
  };
}

}  // namespace wide

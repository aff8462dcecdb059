// Pools, channels, leases and handlers, on `seq` over TCP.
#include "series.hpp"
#include "workload.hpp"

namespace wide {
namespace {

cost channel_calls(rig& on, load shape) {
  const ringmux::server server = echo_server(on.server);
  return time_echo(on, ringmux::channel<seq>(on.client, server.address()), shape);
}

cost channel_sends(rig& on, load shape) {
  const auto count_sends = [size = shape.size, heard = std::size_t{0}](const bytes& request) mutable {
    if (request == "how many?") return std::optional(std::to_string(std::exchange(heard, 0)));
    if (request.size() == size) ++heard;
    return std::optional<std::string>();
  };
  const ringmux::server server = ringmux::serve<seq>(on.server, any_port, count_sends);
  const ringmux::channel<seq> link(on.client, server.address());
  const bodies sent(shape.size);
  const auto send = [&](std::size_t number) { return link.send(sent[number]); };
  const auto has_left = [](const result<>& outcome, std::size_t) { return static_cast<bool>(outcome); };
  return on.time([&](std::size_t count) -> task<std::size_t> {
    const std::size_t done = co_await side_by_side(shape.callers, count, send, has_left);
    const result<bytes> heard = co_await link.call("how many?");
    require(*heard == std::to_string(done));
    co_return done;
  });
}

cost channel_pushes(rig& on, std::size_t size) {
  const bodies pushed(size);
  const auto push = [&](bytes count, ringmux::peer to) -> task<> {
    for (std::size_t i = 0, end = std::stoul(count.str()); i < end; ++i) (co_await to.push(pushed[i])).value();
  };
  const ringmux::server server = ringmux::serve<seq>(on.server, any_port, push);
  const ringmux::channel<seq> link(on.client, server.address());
  const bodies expected(size);
  const auto next = [&](std::size_t) { return link.next(); };
  const auto is_right = is_echo_of(expected);
  return on.time([&](std::size_t count) -> task<std::size_t> {
    link.send(std::to_string(count));
    co_await take_turns(0, count, next, is_right);
    co_return count;
  });
}

cost lease_calls(rig& on, std::size_t callers) {
  const ringmux::server server = echo_server(on.server);
  const ringmux::pool<seq> pool(on.client, server.address());
  return time_echo(on, pool.lease().get().value(), {callers});
}

task<result<bytes>> call_on_new_lease(const ringmux::pool<seq>& pool, const bytes& request) {
  const auto own = co_await pool.lease();
  co_return co_await own->call(request);
}

cost lease_openings(rig& on, std::size_t callers) {
  const ringmux::server server = echo_server(on.server);
  const ringmux::pool<seq> pool(on.client, server.address());
  const bodies sent(load().size);
  return time_callers(
      on, callers, [&](std::size_t number) { return call_on_new_lease(pool, sent[number]); }, is_echo_of(sent));
}

cost coroutine_handler(rig& on, load shape) {
  const auto echo_later = [](bytes request) -> task<bytes> {
    co_await ringmux::yield();
    co_return request;
  };
  return time_pool(on, ringmux::serve<seq>(on.server, any_port, echo_later), shape);
}

cost all_of_calls(rig& on, const ringmux::server& server, std::size_t count) {
  const ringmux::pool<seq> pool(on.client, server.address());
  const bodies sent(load().size);
  return time_rounds(on, count, [&]() -> task<> {
    auto calls = start_calls(pool, sent, count);
    const auto replies = co_await ringmux::all(calls);
    for (std::size_t i = 0; i < count; ++i) require(*replies[i] == sent[i]);
  });
}

cost replies_in_random_order(rig& on, std::size_t count) {
  const std::vector<std::size_t> order = shuffled_numbers(count);
  std::vector<std::pair<ringmux::promise<bytes>, bytes>> held;
  const auto answer_when_all_have_come = [&](bytes request) {
    future<bytes> reply = held.emplace_back(ringmux::promise<bytes>(), std::move(request)).first.get_future();
    if (held.size() == count) {
      for (const std::size_t i : order) held[i].first.set_value(std::move(held[i].second));
      held.clear();
    }
    return reply;
  };
  return all_of_calls(on, ringmux::serve<seq>(on.server, any_port, answer_when_all_have_come), count);
}

}  // namespace

std::vector<series> call_series() {
  return {
      {"pool/size", sizes(), [](rig& on, std::size_t n) { return time_pool(on, echo_server(on.server), of_size(n)); }},
      {"pool/crowd", crowds(), [](rig& on, std::size_t n) { return time_pool(on, echo_server(on.server), {n}); }},
      {"pool/backlog",
       {"callers", {300, 3'000, 100'000}},
       [](rig& on, std::size_t n) { return time_pool(on, echo_server(on.server), {n}, {.max_in_flight = 70}); }},
      {"pool/all", crowds("calls"), [](rig& on, std::size_t n) { return all_of_calls(on, echo_server(on.server), n); }},
      {"pool/random-order", crowds("calls"), replies_in_random_order},
      {"channel/size", sizes(), [](rig& on, std::size_t n) { return channel_calls(on, of_size(n)); }},
      {"channel/crowd", crowds(), [](rig& on, std::size_t n) { return channel_calls(on, {n}); }},
      {"send/size", sizes(), [](rig& on, std::size_t n) { return channel_sends(on, of_size(n)); }},
      {"send/crowd", crowds(), [](rig& on, std::size_t n) { return channel_sends(on, {n}); }},
      {"next/size", sizes(), channel_pushes},
      {"lease/crowd", {"callers", {3, 70}}, lease_calls},
      {"lease/open", {"callers", {3, 70}}, lease_openings},
      {"coroutine/size", sizes(), [](rig& on, std::size_t n) { return coroutine_handler(on, of_size(n)); }},
      {"coroutine/crowd", crowds(), [](rig& on, std::size_t n) { return coroutine_handler(on, {n}); }},
  };
}

}  // namespace wide

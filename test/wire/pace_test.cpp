// Pacing. On the real clock, only that no gap is too short: how close it stays is for a benchmark.
#include <ringmux/testing/simulation.hpp>
#include <thread>

#include "support/observe.hpp"
#include "support/raw_socket.hpp"

using namespace support;

namespace {

/// Makes a burst of sends, and returns how far apart the closest two can at most have ended.
task<std::chrono::nanoseconds> least_gap(const ringmux::channel<seq>& link, int count, std::string body,
                                         int stall_at = -1) {
  std::vector<future<result<>>> sends;
  sends.reserve(static_cast<std::size_t>(count));
  for (int i = 0; i < count; ++i) sends.push_back(link.send(body));
  std::chrono::nanoseconds least = 1h;
  // A frame leaves after the last look that found its future pending, and before the first that found it ready.
  ringmux::time_point previous_pending;
  for (int i = 0; i < count; ++i) {
    auto& send = sends[static_cast<std::size_t>(i)];
    ringmux::time_point pending = previous_pending;
    if (i == stall_at) std::this_thread::sleep_for(30ms);
    while (!send.ready()) {
      pending = ringmux::now();
      co_await ringmux::yield();
    }
    if (i > 0) least = std::min(least, ringmux::now() - previous_pending);
    previous_pending = pending;
    send.take().value();
  }
  co_return least;
}

}  // namespace

TEST_CASE("a burst of a thousand sends on a paced link all go out, in order") {
  const ringmux::runtime runtime;
  const raw_server server;
  const ringmux::channel<seq> link{runtime, server.address(), {.pipeline = {ringmux::pace{100us}}}};
  const auto started = ringmux::now();
  for (int i = 0; i < 1000; ++i) link.send(std::to_string(i));
  auto closed = link.close();
  raw_socket peer = server.accept();
  int in_order = 0;
  for (int i = 0; i < 1000; ++i) in_order += peer.read_frame().body == std::to_string(i) ? 1 : 0;
  CHECK(in_order == 1000);
  CHECK(ringmux::now() - started >= 999 * 100us);
  CHECK(peer.read_to_end().empty());
  peer.close();
  CHECK(outcome(closed.get()) == "ok");
}

TEST_CASE("the gap is never shorter, and a stall is not made up for") {
  const raw_server server;
  ringmux::run(one_core, [&]() -> task<> {
    const ringmux::channel<seq> link{server.address(), {.pipeline = {ringmux::pace{3ms}}}};
    const auto least = co_await least_gap(link, 20, "a", 5);
    CHECK(least >= 3ms);
  });
}

TEST_CASE("a rate in bytes per second spaces frames by their size") {
  const raw_server server;
  ringmux::run(one_core, [&]() -> task<> {
    const ringmux::channel<seq> link{server.address(), {.pipeline = {ringmux::pace{.bytes_per_second = 100'000}}}};
    const auto least = co_await least_gap(link, 5, std::string(492, 'x'));
    CHECK(least >= 5ms);
  });
}

TEST_CASE("the gap holds across a reconnect") {
  const ringmux::runtime runtime;
  const raw_server server;
  const ringmux::channel<seq> link{
      runtime, server.address(), {.backoff = {.first = 1ms}, .pipeline = {ringmux::pace{200ms}}}};
  const auto started = ringmux::now();
  link.send("first");
  CHECK(server.accept().read_frame().body == "first");
  CHECK(outcome(link.next().get()) == "disconnected");
  link.send("second");
  CHECK(server.accept().read_frame().body == "second");
  CHECK(ringmux::now() - started >= 200ms);
}

TEST_CASE("a paced channel holds up no other") {
  const ringmux::runtime runtime;
  const auto server = echo_server(runtime);
  const ringmux::channel<seq> crawling{runtime, server.address(), {.pipeline = {ringmux::pace{1h}}}};
  CHECK(outcome(crawling.call("first").get()) == "first");
  auto held = crawling.call("second", 2h);
  CHECK(outcome(ringmux::channel<seq>(runtime, server.address()).call("other").get()) == "other");
  held.cancel();
  CHECK(outcome(held.get()) == "cancelled");
}

TEST_CASE("a call that expires while paced is never sent, and does not use up a turn") {
  ringmux::testing::simulation simulation;
  std::string heard;
  const ringmux::runtime runtime;
  const auto server =
      ringmux::serve<seq>(runtime, any_port, [&](const bytes& request) { heard += request.str() + ' '; });
  const ringmux::channel<seq> link{runtime, server.address(), {.pipeline = {ringmux::pace{100ms}}}};
  link.send("first");
  auto expired = link.call("expired", 50ms);
  link.send("last");
  simulation.run_for(90ms);
  CHECK(heard == "first ");
  simulation.run_for(20ms);
  CHECK(heard == "first last ");
  CHECK(outcome(expired.get()) == "timed_out");
}

TEST_CASE("a server paces its replies") {
  const ringmux::runtime runtime;
  const auto server = echo_server(runtime, {.pipeline = {ringmux::pace{10ms}}});
  const raw_socket client = raw_socket::connect(server.address());
  const auto started = ringmux::now();
  for (std::uint32_t id = 1; id <= 4; ++id) client.write({id, "a"});
  client.end_output();
  CHECK(client.read_to_end().size() == 4 * 9);
  CHECK(ringmux::now() - started >= 30ms);
}

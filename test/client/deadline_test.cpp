// Deadlines: what they count from, and what becomes of a call that expires.
#include <thread>

#include "support/observe.hpp"
#include "support/raw_socket.hpp"

using namespace support;

TEST_CASE("a call that expires while it waits for a connection is never sent") {
  const ringmux::runtime runtime;
  raw_server server(raw_server::start::refusing);
  const ringmux::pool<seq> pool{runtime, server.address(), {.wait_for_server = true, .backoff = {.longest = 20ms}}};
  auto expired = pool.call("expired", 100ms);
  auto patient = pool.call("patient", 1min);
  const result<bytes> reply = expired.get();
  CHECK(outcome(reply) == "timed_out");
  CHECK(contains(reply.error().message(), "waiting for a connection"));
  server.listen();
  CHECK(server.accept().echo() == "patient");
  CHECK(outcome(patient.get()) == "patient");
}

TEST_CASE("a request from another thread that expires or is cancelled while the reactor is held up is never sent") {
  for (const ringmux::pipeline& stages : {ringmux::pipeline(), ringmux::pipeline{ringmux::pace{1us}}}) {
    ringmux::runtime runtime;
    const raw_server server;
    const ringmux::channel<seq> link{runtime, server.address(), {.pipeline = stages}};
    CHECK(link.send("first").get());
    const raw_socket peer = server.accept();
    CHECK(peer.read_frame().body == "first");
    for (const bool cancel : {false, true}) {
      future<result<bytes>> stale;
      while_held_up(runtime, [&] {
        stale = link.call("stale", cancel ? 1h : 1ms);
        if (cancel) stale.cancel();
        link.send("last");
        std::this_thread::sleep_for(5ms);
      });
      CHECK(outcome(stale.get()) == (cancel ? "cancelled" : "timed_out"));
      CHECK(peer.read_frame().body == "last");
    }
  }
}

TEST_CASE("a 10 ms deadline, set after 8 ms of computing, counts from the call") {
  const raw_server server;
  ringmux::run(one_core, [&]() -> task<> {
    const ringmux::pool<seq> pool{server.address()};
    std::this_thread::sleep_for(8ms);
    const auto started = ringmux::now();
    const auto reply = co_await pool.call("a", 10ms);
    CHECK(ringmux::now() - started >= 10ms);
    CHECK(reply.error().kind() == errc::timed_out);
  });
}

TEST_CASE("replies that arrived while the process was paused are read before deadlines are judged") {
  const raw_server server;
  ringmux::run(one_core, [&]() -> task<> {
    constexpr std::size_t connections = 100;
    std::vector<ringmux::pool<seq>> pools;
    std::vector<raw_socket> peers;
    std::vector<future<result<bytes>>> calls;
    for (std::size_t i = 0; i < connections; ++i) {
      const result<> sent = co_await pools.emplace_back(server.address()).send("open");
      sent.value();
      (void)peers.emplace_back(server.accept()).read_frame();
    }
    calls.reserve(connections);
    for (const auto& pool : pools) calls.push_back(pool.call("a", 200ms));
    co_await ringmux::yield();
    for (const raw_socket& peer : peers) peer.echo();
    std::this_thread::sleep_for(210ms);
    const auto replies = co_await ringmux::all(calls);
    CHECK(std::ranges::count_if(replies, &result<bytes>::has_value) == connections);
  });
}

TEST_CASE("calls that end together each get their own message") {
  const raw_server server;
  ringmux::run(one_core, [&]() -> task<> {
    const ringmux::pool<seq> pool{server.address()};
    std::array calls{pool.call("a", 1ms), pool.call("b", 1ms), pool.call("c", 2ms), pool.call("d")};
    calls[3].cancel();
    const auto ends = co_await ringmux::all(calls);
    CHECK(ends[0].error().cause().starts_with("timed out after 1ms"));
    CHECK(ends[1].error().cause().starts_with("timed out after 1ms"));
    CHECK(ends[2].error().cause().starts_with("timed out after 2ms"));
    CHECK(ends[3].error().kind() == errc::cancelled);
  });
}

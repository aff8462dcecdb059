// How a server ends: by draining, on a signal, or by being dropped.
#include <csignal>

#include "gate.hpp"
#include "support/observe.hpp"
#include "support/raw_socket.hpp"

using namespace support;
using ringmux::serve;

TEST_CASE("draining stops accepting, answers what was read, and closes") {
  gate held;
  ringmux::runtime runtime{two_cores};
  const auto server = serve<seq>(runtime, any_port, held.handler(), {.max_handlers_per_connection = 3});
  raw_socket idle = raw_socket::connect(server.address());
  raw_socket busy = raw_socket::connect(server.address());
  busy.write(numbered_frames(10));
  REQUIRE(eventually([&] { return held.entered == 3; }));
  auto drained = server.drain();
  CHECK(idle.read_to_end().empty());
  CHECK_THROWS((void)raw_socket::connect(server.address()));
  CHECK_FALSE(drained.ready());
  held.open = true;
  CHECK(busy.read_to_end().size() == numbered_frames(10).size());
  idle.close();
  busy.close();
  CHECK(outcome(drained.get()) == "ok");
}

TEST_CASE("draining ends at its time limit") {
  gate held;
  const ringmux::runtime runtime;
  const auto server = serve<seq>(runtime, any_port, held.handler());
  const raw_socket client = raw_socket::connect(server.address());
  client.write(numbered_frames(1));
  REQUIRE(eventually([&] { return held.entered == 1; }));
  CHECK(outcome(server.drain(10ms).get()) == "timed_out");
  CHECK(client.read_to_end().empty());
  CHECK(server.connections() == 0);
}

TEST_CASE("SIGINT and SIGTERM are caught while they are waited for, and only then") {
  const auto handler_of = [](int number) {
    struct sigaction current{};
    ::sigaction(number, nullptr, &current);
    return reinterpret_cast<std::uintptr_t>(current.sa_handler);
  };
  const std::uintptr_t before = handler_of(SIGTERM);
  ringmux::run(one_core, [&]() -> task<> {
    const std::array numbers{SIGINT, SIGTERM};
    for (const int number : numbers) {
      auto first = ringmux::wait_for_signal();
      auto second = ringmux::wait_for_signal();
      REQUIRE(std::raise(number) == 0);
      const auto caught = co_await ringmux::all(std::move(first), std::move(second));
      CHECK(std::get<0>(caught) == number);
      CHECK(std::get<1>(caught) == number);
      CHECK(handler_of(SIGTERM) == before);
    }
    const result<int> none = co_await ringmux::with_deadline(1ms, ringmux::wait_for_signal());
    CHECK(none.error().kind() == errc::timed_out);
  });
  CHECK(handler_of(SIGTERM) == before);
}

TEST_CASE("when a server's destructor returns, none of its handlers runs any more, on any core") {
  const auto token = std::make_shared<std::atomic<int>>();
  ringmux::runtime runtime{two_cores};
  for (const bool on_reactor : {false, true}) {
    *token = 0;
    std::optional server = serve<seq>(runtime, any_port, [token](bytes) -> task<> {
      for (++*token;;) co_await ringmux::yield();
    });
    const std::array clients{raw_socket::connect(server->address()), raw_socket::connect(server->address())};
    for (const raw_socket& client : clients) client.write({1, ""});
    REQUIRE(eventually([&] { return *token == 2; }));
    if (on_reactor) runtime.spawn([&] { server.reset(); }).get();
    server.reset();
    CHECK(token.use_count() == 1);
    for (const raw_socket& client : clients) CHECK(client.read_to_end().empty());
  }
}

TEST_CASE("the state of its connections is gone when a server's destructor returns") {
  ringmux::run(one_core, []() -> task<> {
    const auto token = std::make_shared<int>();
    std::optional server = serve<seq>(any_port, [&](bytes request, const ringmux::peer& from) {
      from.state<std::shared_ptr<int>>() = token;
      return request;
    });
    const ringmux::pool<seq> pool{server->address()};
    const auto reply = co_await pool.call("a");
    CHECK(outcome(reply) == "a");
    CHECK(token.use_count() == 2);
    server.reset();
    CHECK(token.use_count() == 1);
  });
}

TEST_CASE("a handler may drop its own server") {
  ringmux::runtime runtime{two_cores};
  std::optional<ringmux::server> server;
  const std::string address = runtime
                                  .spawn([&] {
                                    server = serve<seq>(any_port, [&](bytes request) {
                                      server.reset();
                                      return request;
                                    });
                                    return server->address();
                                  })
                                  .get();
  const raw_socket client = raw_socket::connect(address);
  client.write(seq_frame{1, "a"}.encoded() + seq_frame{2, "b"}.encoded());
  CHECK(client.read_to_end().empty());
  runtime = ringmux::runtime();
}

TEST_CASE("two cores may each drop a server at the same moment") {
  ringmux::run(two_cores, []() -> task<> {
    const auto token = std::make_shared<int>();
    for (int round = 0; round < 20; ++round) {
      co_await ringmux::on_each_core([&] { const auto server = serve<seq>(any_port, [token](const bytes&) {}); });
      CHECK(token.use_count() == 1);
    }
  });
}

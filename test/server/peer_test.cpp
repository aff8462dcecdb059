// What a server knows of each client, and what it can do to one.
#include <ringmux/testing/simulation.hpp>

#include "support/observe.hpp"
#include "support/raw_socket.hpp"

using namespace support;
using ringmux::peer;
using ringmux::serve;

TEST_CASE("a handler knows who is calling, keeps state per connection, and may answer nothing") {
  const ringmux::runtime runtime;
  const auto server =
      serve<seq>(runtime, any_port, [](const bytes& request, const peer& from) -> std::optional<std::string> {
        from.state<std::string>() += request.view();
        if (request != "?") return std::nullopt;
        return from.address().substr(0, 10) + from.state<std::string>();
      });
  const ringmux::channel<seq> first{runtime, server.address()};
  const ringmux::channel<seq> second{runtime, server.address()};
  first.send("a");
  second.send("b");
  CHECK(outcome(first.call("?").get()) == "127.0.0.1:a?");
  CHECK(outcome(second.call("?").get()) == "127.0.0.1:b?");
}

TEST_CASE("a server hears of connections, and can push to them and close them from any thread") {
  const ringmux::runtime runtime;
  ringmux::promise<peer> opened;
  ringmux::promise<int> closed;
  auto has_opened = opened.get_future();
  auto has_closed = closed.get_future();
  const auto server = serve<seq>(runtime, any_port,
                                 [](bytes request, const peer& from) {
                                   from.push("before the reply");
                                   ++from.state<int>();
                                   return request;
                                 },
                                 {.on_open = [&](const peer& client) { opened.set_value(client); },
                                  .on_close = [&](const peer& client) { closed.set_value(client.state<int>()); }});
  raw_socket client = raw_socket::connect(server.address());
  const peer kept = has_opened.get();
  CHECK(outcome(kept.push("from a thread").get()) == "ok");
  CHECK_THROWS_AS((void)kept.state<int>(), ringmux::setup_error);
  client.write({7, "call"});
  CHECK(client.read_frame().encoded() == seq_frame{0, "from a thread"}.encoded());
  CHECK(client.read_frame().body == "before the reply");
  CHECK(client.read_frame().id == 7);
  kept.close();
  CHECK(client.read_to_end().empty());
  client.close();
  CHECK(has_closed.get() == 1);
  CHECK_FALSE(kept.is_open());
  CHECK(outcome(kept.push("too late").get()) == "disconnected");
}

TEST_CASE("no request is handled after a handler has closed its connection") {
  const ringmux::runtime runtime;
  const auto server = serve<seq>(runtime, any_port, [](bytes request, const peer& from) {
    from.close();
    return request;
  });
  const raw_socket client = raw_socket::connect(server.address());
  client.write(seq_frame{1, "wrong password"}.encoded() + seq_frame{2, "erase"}.encoded());
  CHECK(client.read_to_end() == seq_frame{1, "wrong password"}.encoded());
}

TEST_CASE("a handler that pushes for as long as its client is there ends when that has gone") {
  const ringmux::runtime runtime;
  const auto server = serve<seq>(runtime, any_port, [](bytes, const peer& from) -> task<> {
    while (from.is_open()) {
      [[maybe_unused]] const result<> pushed = co_await from.push("news");
      co_await ringmux::sleep(1ms);
    }
  });
  raw_socket client = raw_socket::connect(server.address());
  client.write({1, ""});
  client.end_output();
  CHECK(client.read_frame().body == "news");
  client.close();
  CHECK(eventually([&] { return server.connections() == 0; }));
}

TEST_CASE("a client whose connection a handler resets is told of a reset, in the simulation too") {
  for (const bool simulated : {false, true}) {
    std::optional<ringmux::testing::simulation> simulation;
    if (simulated) simulation.emplace();
    ringmux::run(one_core, []() -> task<> {
      int handled = 0;
      const auto server = serve<seq>(any_port, [&](const bytes&, const peer& from) {
        ++handled;
        from.reset();
        from.reset();
      });
      const ringmux::channel<seq> client{server.address()};
      auto first = client.call("a");
      const auto second = co_await client.call("b");
      const auto reply = co_await first;
      CHECK(outcome(second) == "disconnected sent");
      CHECK_MESSAGE(contains(reply.error().message(), "reset by peer"), reply.error().message());
      CHECK(handled == 1);
      CHECK(server.stats().connections_closed == 1);
    });
  }
}

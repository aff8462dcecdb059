// Handlers: what they may be, take and return, and what they know of their callers.
#include <map>
#include <thread>

#include "support/observe.hpp"
#include "support/protocols.hpp"
#include "support/raw_socket.hpp"

using namespace support;
using ringmux::peer;
using ringmux::serve;

namespace {

/// The request is how many milliseconds to take, or "throw".
task<bytes> take_time(const bytes& request) {
  if (request == "throw") throw std::runtime_error("bang");
  co_await ringmux::sleep(std::chrono::milliseconds(std::stoi(request.str())));
  co_return request;
}

std::string shout(std::string_view request) { return std::string(request) + "!"; }

}  // namespace

TEST_CASE("a request or a reply may be an array of bytes, unless its type has a codec of its own") {
  struct counted : std::array<char, 2> {
    void write(ringmux::writer& out) const {
      out.write("2");
      out.write(std::span<const char>(data(), size()));
    }
  };
  const ringmux::runtime runtime;
  const auto server = serve<seq>(runtime, any_port, [](std::string_view request) {
    return std::vector<std::uint8_t>(request.rbegin(), request.rend());
  });
  const ringmux::pool<seq> pool(runtime, server.address());
  CHECK(outcome(pool.call(std::vector<std::uint8_t>{'a', 'b'}).get()) == "ba");
  CHECK(outcome(pool.call(std::span<const std::byte>()).get()).empty());
  CHECK(outcome(pool.call(counted{{'a', 'b'}}).get()) == "ba2");
}

TEST_CASE("a handler may be a function, a generic lambda, or a coroutine lambda whose captures it keeps") {
  const ringmux::runtime runtime;
  const auto call = [&](const ringmux::server& server) {
    return outcome(ringmux::pool<seq>(runtime, server.address()).call("a").get());
  };
  CHECK(call(serve<seq>(runtime, any_port, shout)) == "a!");
  CHECK(call(serve<seq>(runtime, any_port, [](auto request) { return request; })) == "a");
  CHECK(call(serve<seq>(runtime, any_port, [](const bytes&) { return "literal"; })) == "literal");
  const std::string suffix(100, 'x');
  CHECK(call(serve<seq>(runtime, any_port, [suffix](std::string_view request) -> task<std::string> {
          co_await ringmux::sleep(1ms);
          co_return co_await ringmux::blocking([&] { return std::string(request) + suffix; });
        })) == "a" + suffix);
}

TEST_CASE("coroutine handlers on one connection run at once, and answer as they finish") {
  const ringmux::runtime runtime;
  const auto server = serve<seq>(runtime, any_port, take_time);
  const raw_socket client = raw_socket::connect(server.address());
  client.write(seq_frame{1, "3600000"}.encoded() + seq_frame{2, "20"}.encoded() + seq_frame{3, "0"}.encoded());
  CHECK(client.read_frame().id == 3);
  CHECK(client.read_frame().id == 2);
}

TEST_CASE("where replies match by order, they leave in order, and none follows one that failed") {
  const captured_log log;
  const ringmux::runtime runtime;
  const auto server = serve<in_order>(runtime, any_port, take_time);
  const raw_socket client = raw_socket::connect(server.address());
  const std::string answered = in_order::frame("20") + in_order::frame("0") + in_order::frame("5");
  client.write(answered + in_order::frame("throw") + in_order::frame("1"));
  CHECK(client.read_to_end() == answered);
}

TEST_CASE("a handler that throws is logged, and the connection answers its other calls and closes") {
  const captured_log log;
  const ringmux::runtime runtime;
  const auto server = serve<seq>(runtime, any_port, take_time);
  const raw_socket client = raw_socket::connect(server.address());
  client.write(seq_frame{1, "20"}.encoded() + seq_frame{2, "throw"}.encoded() + seq_frame{3, "30"}.encoded());
  CHECK(client.read_to_end() == seq_frame{1, "20"}.encoded() + seq_frame{3, "30"}.encoded());
  CHECK(contains(log.text(), "the handler threw: bang"));
}

TEST_CASE("requests that came before the client closed are still handled") {
  const ringmux::runtime runtime;
  std::atomic<int> handled = 0;
  const auto server = serve<seq>(runtime, any_port, [&](bytes) -> task<> {
    co_await ringmux::sleep(5ms);
    ++handled;
  });
  {
    const raw_socket client = raw_socket::connect(server.address());
    for (int i = 0; i < 100; ++i) client.write({0, "one-way"});
  }
  CHECK(eventually([&] { return handled == 100 && server.connections() == 0; }));
}

TEST_CASE("connections are spread evenly over the cores, each with its own copy of the handler") {
  const ringmux::runtime runtime{{.cores = 3}};
  const auto server = serve<seq>(runtime, any_port, [calls = 0](const bytes&) mutable {
    return fmt::format("{} {}", ringmux::this_core(), ++calls);
  });
  std::vector<raw_socket> clients;
  std::map<std::string, int> answers;
  for (int i = 0; i < 6; ++i) {
    clients.emplace_back(raw_socket::connect(server.address())).write({1, ""});
    ++answers[clients.back().read_frame().body];
  }
  CHECK(
      (answers == std::map<std::string, int>{{"0 1", 1}, {"0 2", 1}, {"1 1", 1}, {"1 2", 1}, {"2 1", 1}, {"2 2", 1}}));
}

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
    int dropped = 0;
    for (; dropped < 20; ++dropped)
      co_await ringmux::on_each_core([] { const auto server = serve<seq>(any_port, shout); });
    CHECK(dropped == 20);
  });
}

TEST_CASE("where replies match by order, silence about a request that needs a reply closes the connection") {
  const captured_log log;
  const ringmux::runtime runtime;
  const auto server = serve<in_order>(
      runtime, any_port, [](const bytes& request) { return request == "a" ? std::nullopt : std::optional(request); });
  const raw_socket client = raw_socket::connect(server.address());
  client.write(in_order::frame("!one-way") + in_order::frame("first") + in_order::frame("a") + in_order::frame("b"));
  CHECK(client.read_to_end() == in_order::frame("first"));
}

TEST_CASE("a handler may return a future, as a proxy does") {
  const ringmux::runtime runtime;
  const auto back = serve<seq>(runtime, any_port, shout);
  const ringmux::pool<seq> pool{runtime, back.address()};
  const auto front = serve<seq>(runtime, any_port, [&](const bytes& request) { return pool.call(request); });
  CHECK(outcome(ringmux::pool<seq>(runtime, front.address()).call("a").get()) == "a!");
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

TEST_CASE("the state of its connections is gone when a server's destructor returns") {
  ringmux::run(one_core, []() -> task<> {
    const auto token = std::make_shared<int>();
    std::optional server = serve<seq>(any_port, [&](bytes request, const peer& from) {
      from.state<std::shared_ptr<int>>() = token;
      return request;
    });
    const ringmux::pool<seq> pool{server->address()};
    const auto reply = co_await pool.call("a");
    CHECK(token.use_count() == 2);
    server.reset();
    CHECK(token.use_count() == 1);
  });
}

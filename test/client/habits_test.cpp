// Handshakes, heartbeats and leases.
#include "support/observe.hpp"
#include "support/protocols.hpp"
#include "support/raw_socket.hpp"

using namespace support;

namespace {

/// The server greets first; the client then gives its password and its database at once.
struct with_login : in_order {
  std::string password;

  task<result<>> handshake(ringmux::handshake<with_login>& link) const {
    const auto greeting = co_await link.next();
    auto login = link.call(greeting->str() + password);
    auto select = link.call("db");
    const auto answer = co_await login;
    if (*answer != "ok") co_return ringmux::error(errc::rejected, answer->view());
    const auto selected = co_await select;
    selected.value();
    co_return result<>();
  }
};

struct with_heartbeat : seq {
  static std::string_view heartbeat() { return "ping"; }
  static std::string_view needs_lease(std::string_view request) {
    return request == "begin" ? "it opens a transaction" : "";
  }
};

struct pass_through {
  static task<bytes> outbound(bytes frame) {
    co_await ringmux::yield();
    co_return frame;
  }
};

raw_socket log_in(const raw_server& server, std::string_view answer) {
  raw_socket peer = server.accept();
  peer.write(in_order::frame("salt-"));
  CHECK(peer.read(15) == in_order::frame("salt-secret") + in_order::frame("db"));
  peer.write(in_order::frame(answer) + in_order::frame("ok"));
  return peer;
}

const with_login secret{{}, "secret"};

}  // namespace

TEST_CASE("the handshake may read first, and runs again on each connection before any call") {
  const ringmux::runtime runtime;
  const raw_server server;
  for (const ringmux::pipeline& stages : {ringmux::pipeline(), ringmux::pipeline{pass_through{}}}) {
    const ringmux::pool<with_login> pool{runtime, server.address(), {.pipeline = stages, .protocol = secret}};
    for (std::uint64_t round = 1; round <= 2; ++round) {
      auto call = pool.call("call");
      raw_socket peer = log_in(server, "ok");
      peer.write(peer.read(5));
      CHECK(outcome(call.get()) == "call");
      peer.close();
      REQUIRE(eventually([&] { return pool.stats().connections_closed == round; }));
    }
  }
}

TEST_CASE("a refused handshake fails what waits as rejected, with the server's words") {
  const ringmux::runtime runtime;
  const raw_server server;
  const ringmux::channel<with_login> link{runtime, server.address(), {.backoff = {1h, 1h}, .protocol = secret}};
  auto call = link.call("call");
  auto sent = link.send("send");
  const raw_socket peer = log_in(server, "wrong password");
  const result<bytes> reply = call.get();
  CHECK(outcome(reply) == "rejected");
  CHECK(contains(reply.error().message(), "was refused: wrong password"));
  CHECK(outcome(sent.get()) == "rejected");
  CHECK(peer.read_to_end().empty());
}

TEST_CASE("a handshake that stalls, is cut off or is dropped ends the calls that wait for it") {
  const ringmux::runtime runtime;
  const raw_server server;
  const auto make = [&](ringmux::duration limit) {
    return std::make_unique<ringmux::pool<with_login>>(
        runtime, server.address(),
        ringmux::pool_options{.timeout = 1h, .backoff = {1h, 1h}, .protocol = secret, .handshake_timeout = limit});
  };
  auto pool = make(1h);
  auto cut_off = pool->call("a");
  server.accept().close();
  CHECK(outcome(cut_off.get()) == "unreachable");

  pool = make(1h);
  auto dropped = pool->call("a");
  const raw_socket silent = server.accept();
  pool = make(10ms);
  CHECK(outcome(dropped.get()) == "cancelled");
  CHECK(contains(pool->call("a").get().error().message(), "failed: timed out after 10ms"));
}

TEST_CASE("a quiet connection sends its protocol's heartbeat, and a peer that is slow to answer it stays") {
  const ringmux::runtime runtime;
  const raw_server server;
  const ringmux::channel<with_heartbeat> link{runtime, server.address(), {.heartbeat_interval = 5ms}};
  link.send("hi");
  raw_socket peer = server.accept();
  CHECK(peer.read_frame().body == "hi");
  CHECK(peer.echo() == "ping");
  CHECK(peer.read_frame().body == "ping");
  CHECK_FALSE(peer.has_input(50ms));
  auto closed = link.close();
  CHECK(peer.read_to_end().empty());
  peer.close();
  CHECK(outcome(closed.get()) == "ok");
}

TEST_CASE("with a heartbeat timeout, a hung server is dropped") {
  const ringmux::runtime runtime;
  const raw_server server;
  const ringmux::pool<with_heartbeat> pool{
      runtime, server.address(), {.heartbeat_interval = 5ms, .heartbeat_timeout = 20ms}};
  CHECK(contains(pool.call("a", 1h).get().error().message(), "did not answer a heartbeat"));
}

TEST_CASE("a pool refuses a request that needs its own connection, and a channel takes it and stops its heartbeat") {
  const ringmux::runtime runtime;
  const raw_server server;
  const result<bytes> refused = ringmux::pool<with_heartbeat>(runtime, server.address()).call("begin").get();
  CHECK(outcome(refused) == "failed");
  CHECK(contains(refused.error().message(), "(it opens a transaction): use co_await pool.lease()"));

  const ringmux::channel<with_heartbeat> link{runtime, server.address(), {.heartbeat_interval = 2ms}};
  link.send("begin");
  const raw_socket peer = server.accept();
  CHECK(peer.read_frame().body == "begin");
  CHECK_FALSE(peer.has_input(30ms));
}

TEST_CASE("a lease is a connection of one's own, which never reopens") {
  const ringmux::runtime runtime;
  const raw_server server;
  const ringmux::pool<with_login> pool{runtime, server.address(), {.protocol = secret}};
  auto leasing = pool.lease();
  raw_socket peer = log_in(server, "ok");
  const ringmux::lease<with_login> own = leasing.get().value();
  auto answered = own.call("one");
  auto lost = own.call("two");
  peer.write(peer.read(8).substr(0, 4));
  peer.close();
  CHECK(outcome(answered.get()) == "one");
  CHECK(outcome(lost.get()) == "disconnected sent");
  CHECK(outcome(own.call("three").get()) == "disconnected");
  CHECK(outcome(own.next().get()) == "disconnected");
  CHECK_FALSE(server.has_connection(30ms));
}

TEST_CASE("leases are bounded, and fail like calls when there is no server") {
  const ringmux::runtime runtime;
  raw_server server;
  const ringmux::pool<seq> pool{runtime, server.address(), {.max_leases = 1}};
  {
    const auto held = pool.lease().get();
    CHECK(outcome(held) == "ok");
    CHECK(outcome(pool.lease().get()) == "overloaded");
  }
  CHECK(server.accept().read_to_end().empty());
  server.refuse();
  CHECK(outcome(pool.lease().get()) == "unreachable");
}

TEST_CASE("a handshake may read the answer to a send with next, and later replies stay in step") {
  struct sends_first : in_order {
    static task<result<>> handshake(ringmux::handshake<sends_first>& link) {
      link.send("hello");
      const auto answer = co_await link.next();
      if (*answer != "hello") co_return ringmux::error(errc::rejected, answer->view());
      co_return result<>();
    }
  };
  const ringmux::runtime runtime;
  const auto server = ringmux::serve<in_order>(runtime, any_port, echo);
  const ringmux::channel<sends_first> link{runtime, server.address()};
  auto one = link.call("one");
  auto two = link.call("two");
  CHECK(outcome(one.get()) + outcome(two.get()) == "onetwo");
}

TEST_CASE("a channel refuses what only a lease keeps, and cancelling a call that blocks closes its connection") {
  struct stateful : in_order {
    static std::string_view needs_lease(std::string_view request) { return request; }
    static bool lease_only(std::string_view request) { return request == "begin"; }
  };
  const ringmux::runtime runtime;
  const raw_server server;
  const ringmux::channel<stateful> link{runtime, server.address()};
  CHECK(contains(link.call("begin").get().error().message(), "pool.lease()"));
  auto blocked = link.call("pop");
  const raw_socket peer = server.accept();
  CHECK(peer.read(4) == in_order::frame("pop"));
  blocked.cancel();
  CHECK(outcome(blocked.get()) == "cancelled sent");
  CHECK(peer.read_to_end().empty());
}

TEST_CASE("a refusal's words stay out of the log when they are part of a timeout") {
  const captured_log log;
  const ringmux::runtime runtime;
  const raw_server server;
  const ringmux::pool<with_login> pool{
      runtime, server.address(), {.wait_for_server = true, .backoff = {1h, 1h}, .protocol = secret}};
  auto first = pool.call("a", 1h);
  CHECK(log_in(server, "hunter2").read_to_end().empty());
  const result<bytes> late = pool.call("b", 50ms).get();
  CHECK(contains(late.error().message(), "hunter2"));
  CHECK_FALSE(contains(ringmux::detail::loggable(late.error()), "hunter2"));
  first.cancel();
}

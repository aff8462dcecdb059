// Handshakes: when they run, and what becomes of the calls that wait for one.
#include "login.hpp"

using namespace support;

namespace {

struct pass_through {
  static task<bytes> outbound(bytes frame) {
    co_await ringmux::yield();
    co_return frame;
  }
};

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

// Heartbeats on a quiet connection.
#include "support/observe.hpp"
#include "support/raw_socket.hpp"

using namespace support;

namespace {

struct with_heartbeat : seq {
  static std::string_view heartbeat() { return "ping"; }
  static std::string_view needs_lease(std::string_view request) {
    return request == "begin" ? "it opens a transaction" : "";
  }
};

}  // namespace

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

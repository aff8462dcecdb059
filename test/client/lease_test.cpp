// Leases, and the requests that need one.
#include "login.hpp"

using namespace support;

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

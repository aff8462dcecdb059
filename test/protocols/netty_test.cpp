// seq, against a program on Netty's own framing.
#include <ringmux/protocols/seq.hpp>
#include <ringmux/server/server.hpp>

#include "checks.hpp"

namespace ringmux::test {
namespace {

command_line netty_peer(const std::string& role, const std::string& port) {
  return {installed("java"),
          "-XX:TieredStopAtLevel=1",
          "-XX:+UseSerialGC",
          "-XX:-UsePerfData",
          "-cp",
          built("NETTY_CLASSPATH", "a JDK and Netty"),
          "NettyPeer",
          role,
          port};
}

TEST_SUITE_BEGIN("real netty");

TEST_CASE("a Netty server understands our client, which recovers from its restart") {
  real_server netty([](const std::string& port, const auto&) { return netty_peer("serve", port); });
  const runtime cores;
  const pool<seq> client(cores, netty.address(), {.timeout = patience});
  for (const std::string& body : {std::string(), std::string(3 << 20, 'x')})
    CHECK(client.call(body).get().value() == body);
  check_restart_under_load(netty, [&client](std::uint64_t number) {
    return is_answered_with(client.call(std::to_string(number)).get(), std::to_string(number));
  });
  check_load_generator(netty.address(), "seq");
}

TEST_CASE("a Netty client understands our server") {
  runtime cores;
  const server echo = echo_server(cores);
  CHECK(run_program(netty_peer("call", port_of(echo.address()))) == 0);
}

TEST_SUITE_END();

}  // namespace
}  // namespace ringmux::test

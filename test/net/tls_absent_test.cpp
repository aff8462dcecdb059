// A build without OpenSSL, as which this program is linked.
#include "support/observe.hpp"

using namespace support;

TEST_CASE("without OpenSSL, every way of asking for TLS is refused, and plain text works") {
  using ringmux::setup_error;
  const ringmux::runtime runtime;
  const doctest::Contains remedy("built without TLS; install OpenSSL's headers, and configure it with -Dtls=enabled");
  const ringmux::server plain = echo_server(runtime);
  CHECK_THROWS_WITH_AS((void)ringmux::tls::client(), remedy, setup_error);
  CHECK_THROWS_WITH_AS((void)ringmux::tls::server({.certificate = "server.pem"}), remedy, setup_error);
  CHECK_THROWS_WITH_AS(ringmux::pool<seq>(runtime, "tls://" + plain.address()), remedy, setup_error);
  CHECK_THROWS_WITH_AS(ringmux::channel<seq>(runtime, "tls://" + plain.address()), remedy, setup_error);
  CHECK_THROWS_WITH_AS((void)ringmux::serve<seq>(runtime, "tls://127.0.0.1:0", echo), remedy, setup_error);
  CHECK(outcome(ringmux::pool<seq>(runtime, plain.address()).call("hello").get()) == "hello");
}

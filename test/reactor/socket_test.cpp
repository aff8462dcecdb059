// How a socket is set up.
#include <arpa/inet.h>
#include <doctest/doctest.h>
#include <netinet/tcp.h>

#include <array>
#include <string>

#include "reactor/kernel_socket.hpp"

using namespace ringmux::detail;

namespace {

std::string congestion_control_of(const descriptor& socket) {
  std::array<char, 32> name{};
  socklen_t size = name.size() - 1;
  REQUIRE(::getsockopt(socket.get(), IPPROTO_TCP, TCP_CONGESTION, name.data(), &size) == 0);
  return name.data();
}

/// It is never connected.
descriptor socket_for(const char* host) {
  socket_address address{.size = sizeof(sockaddr_in)};
  auto& internet = *reinterpret_cast<sockaddr_in*>(&address.storage);
  internet.sin_family = AF_INET;
  REQUIRE(::inet_pton(AF_INET, host, &internet.sin_addr) == 1);
  return open_socket(address);
}

}  // namespace

TEST_CASE("a socket for loopback is not paced, and any other has the system's congestion control") {
  const std::string usual = congestion_control_of(descriptor(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)));
  for (const char* host : {"127.0.0.1", "127.8.9.10"}) CHECK(congestion_control_of(socket_for(host)) == "reno");
  for (const char* host : {"0.0.0.0", "192.0.2.127"}) CHECK(congestion_control_of(socket_for(host)) == usual);
}

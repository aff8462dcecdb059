// Addresses as users write them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "reactor/stream.hpp"

namespace ringmux::detail {

struct address {
  /// Takes "host:port", "[ipv6]:port", either after "tls://", "unix:/path", "/path" and "unix:@abstract". Throws
  /// `setup_error`.
  [[nodiscard]] static address parse(std::string_view written);

  std::string text;
  std::string host;  // empty for a Unix socket, and for ":port", which is every local address
  std::uint16_t port = 0;
  std::optional<socket_address> literal;  // unless the host is a name to look up
  bool secure = false;                    // it was written with "tls://"

  [[nodiscard]] bool is_unix() const noexcept { return literal && literal->family() == AF_UNIX; }
};

/// In the form that `address::parse` takes.
[[nodiscard]] std::string to_string(const socket_address& where);

[[nodiscard]] std::uint16_t port_of(const socket_address& where) noexcept;
void set_port(socket_address& where, std::uint16_t port) noexcept;

}  // namespace ringmux::detail

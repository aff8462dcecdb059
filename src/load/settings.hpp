// What the user asked for, checked and with the defaults filled in.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <ringmux/reactor/runtime.hpp>
#include <string>
#include <string_view>

namespace ringmux::load {

enum class protocol_name : std::uint8_t { seq, thrift, redis, memcached, dns, modbus };

/// In the order of the enumerators.
inline constexpr std::array<std::string_view, 6> protocol_names{"seq", "thrift", "redis", "memcached", "dns", "modbus"};

constexpr std::string_view name_of(protocol_name protocol) {
  return protocol_names.at(static_cast<std::size_t>(protocol));
}

struct load_settings {
  /// Nothing means a server in this process.
  std::optional<std::string> target;
  protocol_name protocol = protocol_name::seq;
  /// On all cores together.
  std::size_t callers = 256;
  /// The most that each core opens.
  std::size_t channels = 4;
  /// Those that run callers: never more than there are callers.
  std::size_t cores = 1;
  std::size_t size = 12;
  std::chrono::nanoseconds duration = std::chrono::seconds{5};
  std::chrono::nanoseconds warmup = std::chrono::seconds{1};
  std::chrono::nanoseconds timeout = std::chrono::seconds{5};
  driver_choice driver = driver_choice::automatic;
  bool json = false;
};

struct serve_settings {
  std::string address;
  std::size_t cores = 1;
  driver_choice driver = driver_choice::automatic;
};

/// What `seq` puts in front of a body.
inline constexpr std::size_t header_size = 8;

/// The largest body that the tool sends or echoes: ringmux takes no frame over 1 GiB.
inline constexpr std::size_t largest_size = (std::size_t{1} << 30) - header_size;

}  // namespace ringmux::load

// What the user asked for, checked and with the defaults filled in.
#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>

namespace ringmux::load {

struct load_settings {
  /// Nothing means a server in this process.
  std::optional<std::string> target;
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
  bool json = false;
};

struct serve_settings {
  std::string address;
  std::size_t cores = 1;
};

/// What `seq` puts in front of a body.
inline constexpr std::size_t header_size = 8;

/// The largest body that the tool sends or echoes: ringmux takes no frame over 1 GiB.
inline constexpr std::size_t largest_size = (std::size_t{1} << 30) - header_size;

}  // namespace ringmux::load

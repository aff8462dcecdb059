// What the user asked for, checked and with the defaults filled in.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <ringmux/load/caller.hpp>
#include <ringmux/net/tls.hpp>
#include <string>
#include <vector>

namespace ringmux::load {

/// What a run must keep to for exit status 0. A wrong reply is never allowed.
struct thresholds {
  std::optional<std::chrono::nanoseconds> p99;
  /// At most one of these is set. With neither, no error is allowed.
  std::optional<std::uint64_t> errors;
  std::optional<double> error_share;
};

struct output_settings {
  bool json = false;
  bool quiet = false;
  /// Where the HTML page goes.
  std::optional<std::string> page;
};

enum class arrival : std::uint8_t { even, random };

struct load_settings {
  /// Nothing means a server in this process.
  std::optional<std::string> target;
  std::string protocol = "seq";
  target_maker make_target;
  /// On all cores together. With a rate, the most calls that may be in flight.
  std::size_t callers = 256;
  /// The most that each core opens.
  std::size_t channels = 4;
  /// Those that run callers: never more than there are callers.
  std::size_t cores = 1;
  size_mix sizes{12};
  /// For people: the sizes, or where the frames came from.
  std::string requests = "bodies of 12 bytes";
  /// Calls per second, on a schedule. Without it, each caller makes one call after another.
  std::optional<double> rate;
  load::arrival arrival = arrival::even;
  bool sweep = false;
  /// The run ends with the first of these two. At least one is set.
  std::optional<std::chrono::nanoseconds> duration = std::chrono::seconds{5};
  std::optional<std::uint64_t> calls;
  std::chrono::nanoseconds warmup = std::chrono::seconds{1};
  std::chrono::nanoseconds timeout = std::chrono::seconds{5};
  driver_choice driver = driver_choice::automatic;
  std::chrono::nanoseconds spin = runtime_options().spin;
  /// The file of the authorities to trust. Giving it asks for TLS, as a target with tls:// does.
  std::optional<std::string> tls_roots;
  thresholds limits;
  output_settings output;
};

/// Each share is the chance, from 0 to 1, that a request meets that fault.
struct fault_settings {
  std::chrono::nanoseconds least_delay{};
  std::chrono::nanoseconds most_delay{};
  double reorder = 0;
  double drop = 0;
  double duplicate = 0;
  double split = 0;
  double reset = 0;
  std::uint64_t seed = 1;

  [[nodiscard]] bool any() const noexcept {
    return most_delay.count() > 0 || reorder + drop + duplicate + split + reset > 0;
  }
};

struct serve_settings {
  std::string address;
  std::size_t cores = 1;
  driver_choice driver = driver_choice::automatic;
  std::chrono::nanoseconds spin = runtime_options().spin;
  /// Nothing means `seq`.
  std::optional<length_field> length;
  fault_settings faults;
  /// Without a certificate, plain text.
  std::optional<std::string> tls_certificate;
  std::string tls_key;
};

struct merge_settings {
  std::vector<std::string> files;
  thresholds limits;
  output_settings output;
};

/// What `seq` puts in front of a body.
inline constexpr std::size_t header_size = 8;

/// The largest body that the tool sends or echoes.
inline constexpr std::size_t largest_size = largest_frame_size - header_size;

}  // namespace ringmux::load

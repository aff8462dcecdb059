// Reads and writes quantities the way people type them: `10k`, `64KiB`, `250 ms`.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace ringmux::load {

// The readers ignore letter case and blanks around the number, and throw `usage_error` with the cause.

/// `k`, `M` and `G` are powers of 1000.
[[nodiscard]] std::uint64_t parse_count(std::string_view text);

/// In bytes. `k` and `kB` are 1000, `KiB` is 1024, and likewise for `M` and `G`.
[[nodiscard]] std::uint64_t parse_size(std::string_view text);

/// Only zero may go without a unit: a bare `200` is seconds to some people and milliseconds to others.
[[nodiscard]] std::chrono::nanoseconds parse_duration(std::string_view text);

/// With a comma between thousands.
[[nodiscard]] std::string format_count(std::uint64_t count);

/// Exact, in the largest binary unit that divides it.
[[nodiscard]] std::string format_size(std::uint64_t size);

/// To three significant digits.
[[nodiscard]] std::string format_duration(std::chrono::nanoseconds duration);

}  // namespace ringmux::load

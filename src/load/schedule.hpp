// When one core's calls are due.
#pragma once

#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <random>

#include "settings.hpp"

namespace ringmux::load {

/// The cores take turns, so that together they are as even, or as random, as one would be.
class schedule {
 public:
  /// `rate` is that of all cores together.
  schedule(double rate, arrival pattern, std::size_t core, std::size_t cores, std::uint64_t seed)
      : gap_{1e9 * static_cast<double>(cores) / rate},
        pattern_{pattern},
        random_{seed + core},
        first_{1e9 * static_cast<double>(core) / rate} {}

  /// From the start of the run. The first core's first call is due at once.
  [[nodiscard]] std::chrono::nanoseconds due() const noexcept {
    return std::chrono::nanoseconds{std::llround(first_ + (gaps_ * gap_))};
  }

  void advance() { gaps_ += pattern_ == arrival::even ? 1 : std::exponential_distribution<double>{}(random_); }

  /// How many calls fall into that time, on average.
  [[nodiscard]] std::uint64_t calls_in(std::chrono::nanoseconds length) const noexcept {
    return static_cast<std::uint64_t>(std::ceil(static_cast<double>(length.count()) / gap_));
  }

 private:
  double gap_;
  arrival pattern_;
  std::mt19937_64 random_;
  double first_;
  double gaps_ = 0;  // counted, not summed in nanoseconds, so that rounding does not drift
};

}  // namespace ringmux::load

// How the calls ended in each second of a run.
#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

#include "histogram.hpp"
#include "tally.hpp"

namespace ringmux::load {

struct second {
  /// Only a run's last second is longer or shorter.
  std::chrono::nanoseconds length = std::chrono::seconds{1};
  std::uint64_t ok = 0;
  std::uint64_t mismatched = 0;
  std::uint64_t errors = 0;
  /// Coarse, since a run may have many seconds.
  std::vector<histogram::bin> bins{};
  std::chrono::nanoseconds max{};

  [[nodiscard]] static second of(const tally& counts);

  void merge(const second& other);

  [[nodiscard]] histogram latency() const;
  [[nodiscard]] double rate() const noexcept;
};

using series = std::vector<second>;

/// Adds second to second, counting from the start of each.
void merge(series& into, const series& other);

/// Gives the last second its true length. A sliver has no meaningful rate, so it joins the second before it.
void end_at(series& seconds, std::chrono::nanoseconds end);

}  // namespace ringmux::load

#include "series.hpp"

#include "units.hpp"

namespace ringmux::load {

second second::of(const tally& counts) {
  return {.ok = counts.ok,
          .mismatched = counts.mismatched,
          .errors = counts.error_count(),
          .bins = counts.latency.bins(histogram::precision::coarse),
          .max = counts.latency.max()};
}

void second::merge(const second& other) {
  length = std::max(length, other.length);
  ok += other.ok;
  mismatched += other.mismatched;
  errors += other.errors;
  histogram both = latency();
  both.merge(other.bins, other.max);
  bins = both.bins(histogram::precision::coarse);
  max = both.max();
}

histogram second::latency() const {
  histogram whole;
  whole.merge(bins, max);
  return whole;
}

double second::rate() const noexcept { return static_cast<double>(ok) / in_seconds(length); }

void merge(series& into, const series& other) {
  for (std::size_t i = 0; i < other.size(); ++i) {
    if (i < into.size()) {
      into[i].merge(other[i]);
    } else {
      into.push_back(other[i]);
    }
  }
}

void end_at(series& seconds, std::chrono::nanoseconds end) {
  const std::int64_t count = std::max<std::int64_t>(std::chrono::round<std::chrono::seconds>(end).count(), 1);
  const auto last = static_cast<std::size_t>(count - 1);
  for (std::size_t i = last + 1; i < seconds.size(); ++i) seconds[last].merge(seconds[i]);
  seconds.resize(last + 1);
  seconds.back().length = end - std::chrono::seconds{count - 1};
}

}  // namespace ringmux::load

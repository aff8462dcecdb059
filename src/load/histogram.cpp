#include "histogram.hpp"

#include <cmath>
#include <numeric>

namespace ringmux::load {

void histogram::merge(const histogram& other) noexcept {
  for (std::size_t bucket = 0; bucket < buckets_.size(); ++bucket) buckets_[bucket] += other.buckets_[bucket];
  max_ = std::max(max_, other.max_);
}

void histogram::merge(std::span<const bin> bins, std::chrono::nanoseconds max) noexcept {
  for (const bin& each : bins) buckets_[bucket_of(static_cast<std::uint64_t>(each.middle.count()))] += each.count;
  max_ = std::max(max_, max);
}

std::vector<histogram::bin> histogram::bins(precision width) const {
  const std::size_t step = width == precision::fine ? 1 : 8;
  std::vector<bin> filled;
  for (std::size_t first = 0; first < buckets_.size(); first += step) {
    std::uint64_t count = 0;
    for (std::size_t i = 0; i < step; ++i) count += buckets_[first + i];
    if (count > 0) filled.push_back({middle_of(first, step), count});
  }
  return filled;
}

std::uint64_t histogram::count() const noexcept {
  return std::accumulate(buckets_.begin(), buckets_.end(), std::uint64_t{0});
}

std::chrono::nanoseconds histogram::percentile(double fraction) const noexcept {
  const std::uint64_t total = count();
  // The product is inexact, and a hair above a whole number would round up to the wrong sample.
  const double place = std::ceil(fraction * static_cast<double>(total) * (1 - 1e-15));
  const auto rank = std::max<std::uint64_t>(static_cast<std::uint64_t>(place), 1);
  if (rank >= total) return max_;

  std::size_t bucket = 0;
  for (std::uint64_t seen = buckets_[0]; seen < rank;) seen += buckets_[++bucket];
  return std::min(middle_of(bucket), max_);
}

std::chrono::nanoseconds histogram::middle_of(std::size_t bucket, std::size_t buckets) noexcept {
  const std::uint64_t shift = bucket < split ? 0 : (bucket / split) - 1;
  const std::uint64_t lowest = (bucket - (shift * split)) << shift;
  const std::uint64_t width = std::uint64_t{buckets} << shift;
  return std::chrono::nanoseconds{static_cast<std::int64_t>(lowest + (width / 2))};
}

}  // namespace ringmux::load

// Keeps any number of latencies in fixed memory, and gives their percentiles to within 0.4%.
#pragma once

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace ringmux::load {

/// Each power of two is split into 128 equal buckets, so values below 256 ns are exact. Not thread-safe.
class histogram {
 public:
  /// A bucket that is not empty.
  struct bin {
    std::chrono::nanoseconds middle{};
    std::uint64_t count = 0;
  };

  enum class precision : std::uint8_t { fine, coarse };

  /// A negative latency counts as zero.
  void record(std::chrono::nanoseconds latency) noexcept {
    latency = std::max(latency, std::chrono::nanoseconds::zero());
    ++buckets_[bucket_of(static_cast<std::uint64_t>(latency.count()))];
    max_ = std::max(max_, latency);
  }

  /// Takes in what another histogram gave as its `bins` and its `max`.
  void merge(std::span<const bin> bins, std::chrono::nanoseconds max) noexcept;

  /// In rising order. Coarse ones are eight buckets wide, and so within 3.2%.
  [[nodiscard]] std::vector<bin> bins(precision width = precision::fine) const;

  /// Leaves this as if it had recorded the other's latencies too.
  void merge(const histogram& other) noexcept;

  [[nodiscard]] std::uint64_t count() const noexcept;

  /// Exact. Zero when empty.
  [[nodiscard]] std::chrono::nanoseconds max() const noexcept { return max_; }

  /// The least latency that `fraction` of them, from 0 to 1, do not exceed. Zero when empty.
  [[nodiscard]] std::chrono::nanoseconds percentile(double fraction) const noexcept;

 private:
  static constexpr unsigned split_bits = 7;
  static constexpr std::uint64_t split = std::uint64_t{1} << split_bits;

  static constexpr std::size_t bucket_of(std::uint64_t value) noexcept {
    const auto shift = static_cast<unsigned>(std::bit_width(value | split)) - split_bits - 1;
    return static_cast<std::size_t>((shift * split) + (value >> shift));
  }

  static std::chrono::nanoseconds middle_of(std::size_t bucket, std::size_t buckets = 1) noexcept;

  std::vector<std::uint64_t> buckets_ = std::vector<std::uint64_t>(bucket_of(INT64_MAX) + 1);
  std::chrono::nanoseconds max_{};
};

}  // namespace ringmux::load

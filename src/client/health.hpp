// Judges one endpoint by how its calls end. It reads no clock, and knows nothing of connections.
#pragma once

#include <algorithm>
#include <atomic>
#include <ringmux/core/time.hpp>

namespace ringmux::detail {

/// An ejected endpoint gets one call now and then, and comes back when such a call succeeds.
class health {
 public:
  /// A typical latency, in nanoseconds; 0 while there is none.
  [[nodiscard]] double latency() const noexcept { return latency_; }

  [[nodiscard]] bool is_failing() const noexcept { return failures_in_a_row_ >= 5; }

  [[nodiscard]] bool last_failed() const noexcept { return failures_in_a_row_ > 0; }

  /// Much slower than `other`, and by enough for a caller to notice.
  [[nodiscard]] bool lags_behind(const health& other) const noexcept {
    return other.samples_ >= memory && latency_ > 5 * other.latency_ && latency_ > other.latency_ + 1e6;
  }

  /// These two are for any thread.
  [[nodiscard]] bool is_ejected() const noexcept { return probe_at() != never; }
  [[nodiscard]] time_point probe_at() const noexcept { return probe_at_.load(std::memory_order_relaxed); }

  /// True if that brings it back.
  bool on_reply(time_point started, time_point now) noexcept {
    const auto sample = static_cast<double>(std::max<std::int64_t>((now - started).count(), 1000));
    const bool comes_back = is_ejected() && started >= probed_at_;
    if (comes_back) [[unlikely]] {
      probe_at_.store(never, std::memory_order_relaxed);
      samples_ = 0;
    }
    // One stalled call must not count for much, though a run of them soon does.
    const double bounded = samples_ == 0 ? sample : std::min(sample, 4 * latency_);
    if (samples_ < memory) [[unlikely]] {
      latency_ += (bounded - latency_) / ++samples_;
    } else {
      latency_ += (bounded - latency_) * (1.0 / memory);
    }
    failures_in_a_row_ = 0;
    return comes_back;
  }

  void on_failure() noexcept { ++failures_in_a_row_; }

  void eject(time_point now) noexcept {
    if (now - ejected_at_ > 4 * longest_pause) pause_ = first_pause;
    ejected_at_ = now;
    probed_at_ = never;
    put_off_probe(now);
  }

  void on_probe(time_point now) noexcept {
    probed_at_ = std::min(probed_at_, now);
    put_off_probe(now);
  }

 private:
  static constexpr unsigned memory = 8;
  static constexpr std::chrono::milliseconds first_pause{1000};
  static constexpr std::chrono::milliseconds longest_pause{8000};

  void put_off_probe(time_point now) noexcept {
    probe_at_.store(now + pause_, std::memory_order_relaxed);
    pause_ = std::min(2 * pause_, longest_pause);
  }

  double latency_ = 0;
  unsigned samples_ = 0;
  unsigned failures_in_a_row_ = 0;
  std::chrono::milliseconds pause_ = first_pause;
  time_point ejected_at_;
  std::atomic<time_point> probe_at_ = never;
  time_point probed_at_ = never;
};

}  // namespace ringmux::detail

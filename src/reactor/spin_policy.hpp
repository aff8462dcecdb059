// Decides whether a reactor with nothing to do should spin for a moment before it sleeps.
#pragma once

#include <algorithm>
#include <ringmux/core/time.hpp>

namespace ringmux::detail {

/// Spinning saves a sleep and a wake-up when work comes soon, and burns the whole window when it does not. So it goes
/// on only while nearly all spins pay off; otherwise it is tried again ever more rarely.
class spin_policy {
 public:
  explicit spin_policy(duration window) noexcept : window_(window) {}

  [[nodiscard]] duration window() const noexcept { return window_; }

  [[nodiscard]] bool should_spin() noexcept {
    if (waits_to_skip_ == 0) return window_.count() > 0;
    --waits_to_skip_;
    return false;
  }

  void paid_off() noexcept {
    credit_ = std::min(credit_ + 1, most_credit);
    if (credit_ == most_credit) next_skip_ = 1;
  }

  void wasted() noexcept {
    credit_ = std::max(credit_ - cost_of_waste, 0);
    if (credit_ > 0) return;
    waits_to_skip_ = next_skip_;
    next_skip_ = std::min(2 * next_skip_, longest_skip);
  }

 private:
  static constexpr int most_credit = 32;
  static constexpr int cost_of_waste = 8;
  static constexpr int longest_skip = 1024;

  duration window_;
  int credit_ = 0;
  int waits_to_skip_ = 0;
  int next_skip_ = 1;
};

}  // namespace ringmux::detail

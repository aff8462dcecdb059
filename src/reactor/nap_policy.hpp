// Decides whether a reactor should let input gather for a moment before it reads again.
#pragma once

#include <algorithm>
#include <ringmux/core/time.hpp>
#include <utility>

namespace ringmux::detail {

/// A server that writes each reply by itself makes a client pay a receive and a send for each, which is thirty times
/// the cost of the call. If many calls wait for long anyway, a nap turns those replies into a batch. Any input that
/// cannot wait rules naps out for a good while, since a nap holds up the whole core.
class nap_policy {
 public:
  static constexpr std::chrono::microseconds shortest{35};
  static constexpr std::chrono::microseconds longest{200};

  /// `can_wait` is how much later more of the same could be read without its caller noticing.
  void on_input(duration can_wait, bool is_trickle) noexcept {
    if (can_wait < shortest) {
      calm_inputs_ = 0;
    } else if (calm_inputs_ < inputs_to_calm_down) {
      ++calm_inputs_;
    }
    nap_ = is_trickle && calm_inputs_ == inputs_to_calm_down ? std::min<duration>(can_wait, longest) : duration();
  }

  /// Zero for no nap.
  [[nodiscard]] duration take() noexcept { return std::exchange(nap_, {}); }

 private:
  static constexpr int inputs_to_calm_down = 256;

  int calm_inputs_ = 0;
  duration nap_;
};

}  // namespace ringmux::detail

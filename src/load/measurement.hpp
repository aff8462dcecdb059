// What a run found.
#pragma once

#include <chrono>
#include <string>

#include "tally.hpp"

namespace ringmux::load {

struct measurement {
  /// The target, or where the tool's own server listened.
  std::string address;
  std::string driver;
  /// Right replies from the end of the warm-up on, and failures from the very start.
  tally counts;
  /// From the end of the warm-up to the last right reply, and at least the duration asked for.
  std::chrono::nanoseconds elapsed{};
  /// Of the whole process, after the warm-up.
  std::chrono::nanoseconds cpu_time{};

  [[nodiscard]] bool all_right() const noexcept { return counts.ok == counts.calls(); }
};

}  // namespace ringmux::load

// Tells on stderr how a run is going.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "settings.hpp"
#include "tally.hpp"

namespace ringmux::load {

/// On a terminal it keeps one line up to date, and wipes it at the end. Elsewhere it writes plain lines.
class progress {
 public:
  /// `settings` outlives it.
  explicit progress(const load_settings& settings);
  progress(const progress&) = delete;
  progress& operator=(const progress&) = delete;
  ~progress();

  /// How often it wants to be told.
  [[nodiscard]] std::chrono::nanoseconds interval() const noexcept;

  /// `elapsed` is negative during the warm-up.
  void show(std::chrono::nanoseconds elapsed, const tally& so_far);

 private:
  [[nodiscard]] std::string describe(std::chrono::nanoseconds elapsed, const tally& so_far) const;

  const load_settings* settings_;
  bool live_;
  std::chrono::nanoseconds last_elapsed_{};
  std::uint64_t last_ok_ = 0;
};

}  // namespace ringmux::load

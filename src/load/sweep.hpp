// Finds the highest rate at which a run keeps to its thresholds.
#pragma once

#include <optional>
#include <string>

#include "measurement.hpp"
#include "settings.hpp"

namespace ringmux::load {

/// Doubles the rate until one fails, or halves it until one passes, and then narrows the gap to 5%.
class rate_search {
 public:
  explicit rate_search(double first) noexcept : first_{first} {}

  /// Nothing when the search is over.
  [[nodiscard]] std::optional<double> next() const noexcept;

  void record(double rate, bool passed) noexcept { (passed ? passed_ : failed_) = rate; }

 private:
  double first_;
  std::optional<double> passed_;
  std::optional<double> failed_;
};

/// Starts from the settings' rate. A wrong reply, an unreachable target or a signal ends it early.
[[nodiscard]] task<measurement> run_sweep(std::string address, load_settings settings);

}  // namespace ringmux::load

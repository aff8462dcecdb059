// Writes up a run in words.
#pragma once

#include <string>
#include <vector>

#include "measurement.hpp"
#include "settings.hpp"

namespace ringmux::load {

struct fact {
  /// Empty if it goes on from the one before.
  std::string label;
  /// Has no control character.
  std::string text;
};

/// What the terminal and the page both say.
[[nodiscard]] std::vector<fact> facts_of(const load_settings& settings, const measurement& found);

/// For a run whose generator was the limit.
[[nodiscard]] std::string describe_limit(const measurement& found);

/// Such as "passed" or "failed: 3 errors".
[[nodiscard]] std::string outcome_of(const sweep_step& step);

/// One line.
[[nodiscard]] std::string describe(const sweep_step& step);

/// The facts, then bars for the latencies or for a sweep's steps. ASCII, but for text from the user or a server.
[[nodiscard]] std::string summary_report(const load_settings& settings, const measurement& found);

}  // namespace ringmux::load

#include "verdict.hpp"

#include <fmt/format.h>

#include "units.hpp"

namespace ringmux::load {

std::vector<std::string> breaches(const thresholds& limits, const measurement& found) {
  const tally& counts = found.counts;
  std::vector<std::string> lines;
  if (const auto cause = found.never_reached()) return {*cause};
  if (counts.calls() == 0) return {"the run ended before any call was measured"};
  if (counts.mismatched > 0) lines.push_back(count_of(counts.mismatched, "call") + " got a wrong reply");

  // Errors count from the start, so the calls of which they are a share must too.
  const auto made = static_cast<double>(counts.calls() + found.warmup_ok);
  const std::uint64_t allowed =
      limits.error_share ? static_cast<std::uint64_t>((*limits.error_share * made) + 1e-6) : limits.errors.value_or(0);
  if (counts.error_count() > allowed) {
    lines.push_back(fmt::format("{} failed, and --max-errors allows {}", count_of(counts.error_count(), "call"),
                                format_count(allowed)));
  }

  const std::chrono::nanoseconds p99 = counts.latency.percentile(0.99);
  if (limits.p99 && counts.latency.count() == 0) lines.emplace_back("no latency was measured for --max-p99");
  if (limits.p99 && p99 > *limits.p99)
    lines.push_back(fmt::format("p99 is {}, and --max-p99 allows {}", format_duration(p99), to_string(*limits.p99)));
  if (!found.sweep.empty() && !found.best_rate()) lines.emplace_back("no rate of the sweep passed");
  return lines;
}

}  // namespace ringmux::load

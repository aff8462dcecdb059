#include "measurement.hpp"

#include "units.hpp"

namespace ringmux::load {

void measurement::merge(const measurement& other) {
  counts.merge(other.counts);
  load::merge(seconds, other.seconds);
  elapsed = std::max(elapsed, other.elapsed);
  covered = std::max(covered, other.covered);
  warmup_ok += other.warmup_ok;
  cpu_time += other.cpu_time;
  lag.merge(other.lag);
  unsent += other.unsent;
  interrupted = interrupted || other.interrupted;
}

double measurement::rate() const noexcept { return static_cast<double>(counts.ok) / in_seconds(elapsed); }

double measurement::cpu_ns_per_call() const noexcept {
  const std::uint64_t calls = counts.calls();
  return calls == 0 ? 0 : static_cast<double>(cpu_time.count()) / static_cast<double>(calls);
}

bool measurement::generator_limited() const noexcept {
  // Any timer is a little late. That matters only once it is much of what was measured.
  const std::chrono::nanoseconds late = lag.percentile(0.99);
  return unsent > 0 || (late > std::chrono::milliseconds{2} && late > counts.latency.percentile(0.99) / 2);
}

std::optional<std::string> measurement::never_reached() const {
  const auto refused = counts.errors.find(errc::unreachable);
  if (refused == counts.errors.end() || refused->second.count < counts.calls()) return std::nullopt;
  return refused->second.first_cause;
}

std::optional<double> measurement::best_rate() const {
  std::optional<double> best;
  for (const sweep_step& step : sweep)
    if (step.passed) best = step.asked;
  return best;
}

}  // namespace ringmux::load

#include "sweep.hpp"

#include <algorithm>
#include <cmath>

#include "output.hpp"
#include "summary.hpp"
#include "trial.hpp"
#include "units.hpp"
#include "verdict.hpp"

namespace ringmux::load {
namespace {

sweep_step step_of(const load_settings& settings, const measurement& found) {
  return {.asked = *settings.rate,
          .rate = found.rate(),
          .p50 = found.counts.latency.percentile(0.5),
          .p99 = found.counts.latency.percentile(0.99),
          .mismatched = found.counts.mismatched,
          .errors = found.counts.error_count(),
          .generator_limited = found.generator_limited(),
          .passed = found.unsent == 0 && breaches(settings.limits, found).empty()};
}

task<> note_signal(bool& came) {
  co_await wait_for_signal();
  came = true;
}

}  // namespace

std::optional<double> rate_search::next() const noexcept {
  if (!passed_ && !failed_) return first_;
  if (!failed_) return *passed_ * 2 <= most_rate ? std::optional{*passed_ * 2} : std::nullopt;
  if (!passed_) return *failed_ / 2 >= std::max(first_ / 64, least_rate) ? std::optional{*failed_ / 2} : std::nullopt;
  return *failed_ > *passed_ * 1.05 ? std::optional{std::sqrt(*passed_ * *failed_)} : std::nullopt;
}

task<measurement> run_sweep(std::string address, load_settings settings) {
  // A trial's own wait does not cover the moments between two.
  bool interrupted = false;
  scope watcher;
  watcher.spawn(note_signal(interrupted));
  co_await yield();
  rate_search search{*settings.rate};
  std::vector<sweep_step> steps;
  measurement shown;
  bool any_passed = false;
  for (bool over = false; !over && search.next();) {
    settings.rate = search.next();
    measurement found = co_await run_trial(address, settings);
    found.asked_rate = *settings.rate;
    if (found.never_reached() && steps.empty()) co_return found;
    const sweep_step step = step_of(settings, found);
    // A step that was cut short proves nothing about its rate.
    const bool whole = !found.interrupted;
    if (whole) steps.push_back(step);
    if (whole && !settings.output.quiet) print_note("tried " + describe(step) + '\n');
    search.record(step.asked, step.passed);
    over = !whole || interrupted || step.mismatched > 0 || found.never_reached();
    if ((whole && step.passed) || !any_passed || step.mismatched > 0) shown = std::move(found);
    any_passed = any_passed || step.passed;
  }
  std::ranges::sort(steps, {}, &sweep_step::asked);
  shown.sweep = std::move(steps);
  shown.interrupted = interrupted;
  co_return shown;
}

}  // namespace ringmux::load

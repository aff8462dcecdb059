#include "progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "output.hpp"
#include "units.hpp"

namespace ringmux::load {
namespace {

using namespace std::chrono_literals;

constexpr const char* wipe_line = "\r\x1b[K";

}  // namespace

progress::progress(const load_settings& settings) : settings_{&settings}, live_{terminal_width(STDERR_FILENO) > 0} {}

progress::~progress() {
  if (live_) print_note(wipe_line);
}

std::chrono::nanoseconds progress::interval() const noexcept { return live_ ? 250ms : 1000ms; }

void progress::show(std::chrono::nanoseconds elapsed, const tally& so_far) {
  if (live_) {
    // A line that wrapped could not be wiped.
    print_note(wipe_line + describe(elapsed, so_far).substr(0, terminal_width(STDERR_FILENO) - 1));
  } else if (elapsed > interval() / 2 && so_far.calls() > 0 && !settings_->sweep) {
    print_note(describe(elapsed, so_far) + '\n');
  }
  last_elapsed_ = std::max(elapsed, 0ns);
  last_ok_ = so_far.ok;
}

std::string progress::describe(std::chrono::nanoseconds elapsed, const tally& so_far) const {
  const std::string failures =
      count_of(so_far.error_count(), "error") +
      (so_far.mismatched > 0 ? fmt::format("  {} mismatched", format_count(so_far.mismatched)) : "");
  if (elapsed < interval() / 2) return "warming up  " + failures;

  std::string done = fmt::format("{:.1f}s", in_seconds(elapsed));
  if (settings_->calls) {
    done += fmt::format("  {}%", so_far.calls() * 100 / *settings_->calls);
  } else if (settings_->duration) {
    done += " of " + to_string(*settings_->duration);
  }
  const double rate = static_cast<double>(so_far.ok - last_ok_) / in_seconds(elapsed - last_elapsed_);
  return fmt::format("{}  {} calls/s  p50 {}  p99 {}  {}", done, format_rate(rate),
                     format_duration(so_far.latency.percentile(0.5)), format_duration(so_far.latency.percentile(0.99)),
                     failures);
}

}  // namespace ringmux::load

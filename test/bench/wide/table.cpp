#include "table.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>

namespace wide {
namespace {

/// Ten times the work may take twenty times as long, since it fits the CPU's caches less well.
double tolerated_growth(double more_work) { return std::max(2.0, std::pow(2.0, std::log10(more_work))); }

std::string row_name(const series& measured, std::size_t step) { return fmt::format("{}:{}", measured.name, step); }

}  // namespace

void table::add(const series& measured, std::size_t step, const cost& each) {
  if (!previous_)
    fmt::print("{:<40}{:>11}{:>11}{:>11}{:>8}{:>8}\n", "for each operation", "wall ns", "client ns", "server ns",
               "faults", "MB/s");
  std::string remark;
  if (previous_ && previous_->name == measured.name && previous_->step > 0) {
    const double more_work = static_cast<double>(step) / static_cast<double>(previous_->step);
    const double growth = std::max(each.wall / previous_->each.wall, each.client_cpu / previous_->each.client_cpu) /
                          (measured.scale.is_size() ? more_work : 1);
    if (growth > tolerated_growth(more_work)) {
      remark = fmt::format("  <- {:.1f} times linear", growth);
      marked_.push_back(row_name(measured, step));
    }
  }
  const bool has_rate = measured.scale.is_size() && step > 0;
  fmt::print("{:<40}{:>11.0f}{:>11.0f}{:>11.0f}{:>8.2f}{:>8}{}\n",
             fmt::format("{} {}", row_name(measured, step), measured.scale.unit), each.wall.count(),
             each.client_cpu.count(), each.server_cpu.count(), each.page_faults,
             has_rate ? fmt::format("{:.0f}", static_cast<double>(step) * (1us / each.wall)) : "", remark);
  std::fflush(stdout);
  previous_ = row{measured.name, step, each};
}

void table::finish() const {
  if (!previous_) return;
  fmt::print("Worse than linear:{}", marked_.empty() ? " none" : "");
  for (const std::string& name : marked_) fmt::print(" {}", name);
  fmt::print("\n");
}

}  // namespace wide

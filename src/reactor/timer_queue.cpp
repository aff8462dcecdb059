#include <memory>
#include <ringmux/core/prefetch.hpp>
#include <ringmux/reactor/timer_queue.hpp>

#include "reactor/timer_wheel.hpp"

namespace ringmux::detail {
namespace {

/// The timers of a large cohort were mostly made one after another, and so lie at equal distances.
void prefetch_beyond(const timer& first, const timer* second) noexcept {
  constexpr std::uintptr_t steps = 12;
  if (second == nullptr) return;
  const auto start = reinterpret_cast<std::uintptr_t>(&first);
  prefetch_lines<2, 1>(start + (steps * (reinterpret_cast<std::uintptr_t>(second) - start)));
}

}  // namespace

timer_queue::timer_queue() : stamped_(std::make_unique<timer_wheel>()) {}

timer_queue::~timer_queue() {
  stamped_->clear(fresh_);
  while (!fresh_.empty()) dissolve(*fresh_.front());
}

timer_cohort& timer_queue::fresh_cohort(duration length) {
  // A program has a few usual lengths, which it may set in any order.
  constexpr int usual_lengths = 4;
  timer_cohort* each = fresh_.front();
  for (int tried = 0; each != nullptr && tried < usual_lengths; ++tried, each = fresh_.after(*each))
    if (each->length == length) return *each;
  timer_cohort& made = *std::make_unique<timer_cohort>().release();
  made.length = length;
  fresh_.push_back(made);
  return made;
}

void timer_queue::set_at(timer& added, time_point due, duration slack) {
  if (due == never) return;
  const time_point latest = later(due, slack);
  if (last_set_at_ == nullptr || last_set_at_->due < due || last_set_at_->due > latest) {
    last_set_at_ = std::make_unique<timer_cohort>().release();
    last_set_at_->due = latest;
    stamped_->add(*last_set_at_);
  }
  last_set_at_->push_back(added);
}

void timer_queue::stamp(time_point now) {
  while (timer_cohort* oldest = fresh_.pop_front()) {
    oldest->due = later(now, oldest->length);
    stamped_->add(*oldest);
  }
}

time_point timer_queue::next() const noexcept { return stamped_->next(); }

void timer_queue::expire(time_point now) noexcept {
  list<timer_cohort> due;
  while (next() <= now) {
    stamped_->advance(due);
    while (!due.empty()) {
      timer& first = *due.front()->front();
      prefetch_beyond(first, due.front()->after(first));
      cancel(first);
      first.expire();
    }
  }
}

void timer_queue::dissolve(timer_cohort& emptied) noexcept {
  const std::unique_ptr<timer_cohort> owner(&emptied);
  if (last_set_at_ == &emptied) last_set_at_ = nullptr;
  if (!emptied.linked()) stamped_->remove(emptied);
}

}  // namespace ringmux::detail

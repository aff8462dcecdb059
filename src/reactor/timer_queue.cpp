#include <memory>
#include <ringmux/reactor/timer_queue.hpp>
#include <tuple>
#include <utility>

namespace ringmux::detail {

timer_queue::~timer_queue() {
  while (!fresh_.empty()) dissolve(*fresh_.front());
  while (!heap_.empty()) dissolve(*heap_.back());
}

timer_queue::cohort& timer_queue::fresh_cohort(duration length) {
  // A program has a few usual lengths, which it may set in any order.
  constexpr int usual_lengths = 4;
  cohort* each = fresh_.front();
  for (int tried = 0; each != nullptr && tried < usual_lengths; ++tried, each = fresh_.after(*each))
    if (each->length == length) return *each;
  cohort& made = *std::make_unique<cohort>().release();
  made.length = length;
  fresh_.push_back(made);
  return made;
}

void timer_queue::set_at(timer& added, time_point due, duration slack) {
  if (due == never) return;
  const time_point latest = later(due, slack);
  if (last_set_at_ == nullptr || last_set_at_->due < due || last_set_at_->due > latest) {
    last_set_at_ = std::make_unique<cohort>().release();
    add_to_heap(*last_set_at_, latest);
  }
  last_set_at_->push_back(added);
}

void timer_queue::stamp(time_point now) {
  while (cohort* oldest = fresh_.pop_front()) add_to_heap(*oldest, later(now, oldest->length));
}

void timer_queue::expire(time_point now) noexcept {
  while (next() <= now) {
    timer& first = *heap_.front()->front();
    cancel(first);
    first.expire();
  }
}

void timer_queue::add_to_heap(cohort& added, time_point due) {
  added.due = due;
  added.number = cohorts_stamped_++;
  heap_.push_back(&added);
  sift(added, heap_.size() - 1);
}

void timer_queue::dissolve(cohort& emptied) noexcept {
  const std::unique_ptr<cohort> owner(&emptied);
  if (last_set_at_ == &emptied) last_set_at_ = nullptr;
  if (emptied.linked()) return;
  cohort* last = heap_.back();
  heap_.pop_back();
  if (last != &emptied) sift(*last, emptied.heap_index);
}

void timer_queue::sift(cohort& moved, std::size_t index) noexcept {
  const auto before = [](const cohort& left, const cohort& right) {
    return std::tie(left.due, left.number) < std::tie(right.due, right.number);
  };
  const auto move_here = [&](cohort& other) {
    heap_[index] = &other;
    index = std::exchange(other.heap_index, index);
  };
  while (index > 0 && before(moved, *heap_[(index - 1) / 2])) move_here(*heap_[(index - 1) / 2]);
  for (std::size_t child = (2 * index) + 1; child < heap_.size(); child = (2 * index) + 1) {
    if (child + 1 < heap_.size() && before(*heap_[child + 1], *heap_[child])) ++child;
    if (before(moved, *heap_[child])) break;
    move_here(*heap_[child]);
  }
  move_here(moved);
}

}  // namespace ringmux::detail

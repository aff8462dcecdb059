#include <algorithm>
#include <memory>
#include <ringmux/reactor/timer_queue.hpp>

namespace ringmux::detail {

timer_queue::~timer_queue() {
  while (!fresh_.empty()) dissolve(*fresh_.front());
  while (!heap_.empty()) dissolve(*heap_.back().timers);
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
  const time_point shared = last_set_at_ != nullptr ? heap_[last_set_at_->heap_index].due : time_point::min();
  if (last_set_at_ == nullptr || shared < due || shared > latest) {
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
    timer& first = *heap_.front().timers->front();
    cancel(first);
    first.expire();
  }
}

void timer_queue::add_to_heap(cohort& added, time_point due) {
  added.number = cohorts_stamped_++;
  heap_.push_back({due, &added});
  sift(heap_.back(), heap_.size() - 1);
}

void timer_queue::dissolve(cohort& emptied) noexcept {
  const std::unique_ptr<cohort> owner(&emptied);
  if (last_set_at_ == &emptied) last_set_at_ = nullptr;
  if (emptied.linked()) return;
  const heap_entry last = heap_.back();
  heap_.pop_back();
  if (last.timers != &emptied) sift(last, emptied.heap_index);
}

void timer_queue::sift(heap_entry moved, std::size_t index) noexcept {
  constexpr std::size_t children = 4;
  const auto before = [](const heap_entry& left, const heap_entry& right) {
    return left.due != right.due ? left.due < right.due : left.timers->number < right.timers->number;
  };
  const auto put_here = [&](const heap_entry& entry) {
    heap_[index] = entry;
    entry.timers->heap_index = index;
  };
  for (; index > 0 && before(moved, heap_[(index - 1) / children]); index = (index - 1) / children)
    put_here(heap_[(index - 1) / children]);
  for (std::size_t first = (children * index) + 1; first < heap_.size(); first = (children * index) + 1) {
    std::size_t earliest = first;
    for (std::size_t child = first + 1; child < std::min(first + children, heap_.size()); ++child)
      earliest = before(heap_[child], heap_[earliest]) ? child : earliest;
    if (before(moved, heap_[earliest])) break;
    put_here(heap_[earliest]);
    index = earliest;
  }
  put_here(moved);
}

}  // namespace ringmux::detail

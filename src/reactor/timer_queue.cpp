#include <ringmux/reactor/timer_queue.hpp>
#include <utility>

namespace ringmux::detail {

void timer_queue::set_at(timer& added, time_point due) {
  added.due_ = due;
  // The lane whose last timer is closest before this one, which leaves the others free for other lengths.
  list<timer>* best = nullptr;
  time_point best_due;
  for (list<timer>& lane : lanes_) {
    const time_point last = lane.empty() ? time_point::min() : lane.back()->due_;
    if (last > due || (best != nullptr && last <= best_due)) continue;
    best = &lane;
    best_due = last;
  }
  if (best != nullptr) return best->push_back(added);
  heap_.push_back(&added);
  sift(added, heap_.size() - 1);
}

void timer_queue::stamp(time_point now) {
  while (timer* first = fresh_.pop_front()) {
    const time_point length = first->due_;
    set_at(*first, later(now, length.time_since_epoch()));
    if (!first->linked()) continue;
    // Those of the same length that follow belong right behind it.
    timer* last = first;
    while (!fresh_.empty() && fresh_.front()->due_ == length) {
      timer* same = fresh_.pop_front();
      same->due_ = first->due_;
      list<timer>::insert_after(*last, *same);
      last = same;
    }
  }
}

timer* timer_queue::earliest() const noexcept {
  timer* found = heap_.empty() ? nullptr : heap_.front();
  for (const list<timer>& lane : lanes_) {
    timer* first = lane.front();
    if (first != nullptr && (found == nullptr || first->due_ < found->due_)) found = first;
  }
  return found;
}

time_point timer_queue::next() const noexcept {
  const timer* first = earliest();
  return first != nullptr ? first->due_ : never;
}

void timer_queue::expire(time_point now) noexcept {
  for (timer* first = earliest(); first != nullptr && first->due_ <= now; first = earliest()) {
    cancel(*first);
    first->expire();
  }
}

void timer_queue::remove_from_heap(timer& removed) noexcept {
  timer* last = heap_.back();
  heap_.pop_back();
  if (last != &removed) sift(*last, removed.heap_index_);
  removed.heap_index_ = timer::not_in_heap;
}

void timer_queue::sift(timer& moved, std::size_t index) noexcept {
  const auto move_here = [&](timer& other) {
    heap_[index] = &other;
    index = std::exchange(other.heap_index_, static_cast<std::uint32_t>(index));
  };
  while (index > 0 && moved.due_ < heap_[(index - 1) / 2]->due_) move_here(*heap_[(index - 1) / 2]);
  for (std::size_t child = (2 * index) + 1; child < heap_.size(); child = (2 * index) + 1) {
    if (child + 1 < heap_.size() && heap_[child + 1]->due_ < heap_[child]->due_) ++child;
    if (moved.due_ <= heap_[child]->due_) break;
    move_here(*heap_[child]);
  }
  move_here(moved);
}

}  // namespace ringmux::detail

// The timers of one core. It reads no clock: it is told the time.
#pragma once

#include <cstdint>
#include <ringmux/core/block_cache.hpp>
#include <ringmux/core/list.hpp>
#include <ringmux/core/time.hpp>
#include <vector>

namespace ringmux::detail {

/// Must be cancelled, or have expired, before it is destroyed.
class timer : public list_hook<timer> {
 public:
  virtual void expire() noexcept = 0;

  [[nodiscard]] bool armed() const noexcept { return linked(); }

 protected:
  ~timer() = default;
};

/// Timers of equal length that are set in one batch come due together, so they share a cohort, and only cohorts are
/// stamped and kept in a heap. Setting and cancelling a timer is then a matter of a few pointers.
class timer_queue {
 public:
  timer_queue() = default;
  timer_queue(const timer_queue&) = delete;
  timer_queue& operator=(const timer_queue&) = delete;
  ~timer_queue();

  /// The length counts from the next `stamp`, so a batch of timers needs one reading of the clock and none is early.
  [[gnu::always_inline]] void set_after(timer& added, duration length) {
    if (length == forever) return;
    cohort* newest = fresh_.back();
    (newest != nullptr && newest->length == length ? *newest : fresh_cohort(length)).push_back(added);
  }

  /// It may be late by `slack`, if that lets it share a cohort.
  void set_at(timer& added, time_point due, duration slack = {});

  [[gnu::always_inline]] void cancel(timer& removed) noexcept {
    if (list<timer>* emptied = list<timer>::remove(removed)) dissolve(static_cast<cohort&>(*emptied));
  }

  [[nodiscard]] bool needs_stamp() const noexcept { return !fresh_.empty(); }
  void stamp(time_point now);

  /// When the first stamped timer is due, or `never`.
  [[nodiscard]] time_point next() const noexcept { return heap_.empty() ? never : heap_.front().due; }

  /// Expires, earliest first, the stamped timers that are due by `now`.
  void expire(time_point now) noexcept;

 private:
  /// Never empty. It is in `fresh_` until it is stamped, and then in `heap_`.
  struct cohort : list<timer>, list_hook<cohort>, pooled {
    duration length;
    std::uint64_t number = 0;  // breaks ties in the order of setting
    std::size_t heap_index = 0;
  };

  /// With the time beside the pointer, and four children to a parent, sifting through a large heap reads little memory.
  struct heap_entry {
    time_point due;
    cohort* timers;
  };

  cohort& fresh_cohort(duration length);
  void add_to_heap(cohort& added, time_point due);
  void dissolve(cohort& emptied) noexcept;
  void sift(heap_entry moved, std::size_t index) noexcept;

  list<cohort> fresh_;
  std::vector<heap_entry> heap_;
  cohort* last_set_at_ = nullptr;
  std::uint64_t cohorts_stamped_ = 0;
};

/// A timer that is a member of `Owner`, and calls one of its functions.
template <class Owner, void (Owner::*Function)()>
class member_timer final : public timer {
 public:
  member_timer(Owner& owner, timer_queue& queue) noexcept : owner_(owner), queue_(queue) {}
  member_timer(const member_timer&) = delete;
  member_timer& operator=(const member_timer&) = delete;
  ~member_timer() { cancel(); }

  void set_after(duration length) noexcept {
    cancel();
    queue_.set_after(*this, length);
  }
  void cancel() noexcept { queue_.cancel(*this); }

 private:
  void expire() noexcept override { (owner_.*Function)(); }

  Owner& owner_;
  timer_queue& queue_;
};

}  // namespace ringmux::detail

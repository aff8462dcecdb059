// The timers of one core. It reads no clock: it is told the time.
#pragma once

#include <cstddef>
#include <memory>
#include <ringmux/core/block_cache.hpp>
#include <ringmux/core/list.hpp>
#include <ringmux/core/time.hpp>

namespace ringmux::detail {

/// Must be cancelled, or have expired, before it is destroyed.
class timer : public list_hook<timer> {
 public:
  virtual void expire() noexcept = 0;

  [[nodiscard]] bool armed() const noexcept { return linked(); }

 protected:
  ~timer() = default;
};

/// Timers that are due together. Never empty, and either in a list or in the wheel.
struct timer_cohort : list<timer>, list_hook<timer_cohort>, pooled {
  duration length;
  time_point due;
  std::size_t place = 0;  // in its slot of the wheel
};

class timer_wheel;

/// Timers of equal length that are set in one batch come due together, so they share a cohort, and only cohorts are
/// stamped and put in order. Setting and cancelling a timer is then a matter of a few pointers.
class timer_queue {
 public:
  timer_queue();
  timer_queue(const timer_queue&) = delete;
  timer_queue& operator=(const timer_queue&) = delete;
  ~timer_queue();

  /// The length counts from the next `stamp`, so a batch of timers needs one reading of the clock and none is early.
  [[gnu::always_inline]] void set_after(timer& added, duration length) {
    if (length == forever) return;
    timer_cohort* newest = fresh_.back();
    (newest != nullptr && newest->length == length ? *newest : fresh_cohort(length)).push_back(added);
  }

  /// It may be late by `slack`, if that lets it share a cohort.
  void set_at(timer& added, time_point due, duration slack = {});

  [[gnu::always_inline]] void cancel(timer& removed) noexcept {
    if (list<timer>* emptied = list<timer>::remove(removed)) dissolve(static_cast<timer_cohort&>(*emptied));
  }

  [[nodiscard]] bool needs_stamp() const noexcept { return !fresh_.empty(); }
  void stamp(time_point now);

  /// When the first stamped timer is due, or `never`. After some of many were cancelled, it may be earlier.
  [[nodiscard]] time_point next() const noexcept;

  /// Expires, earliest first, the stamped timers that are due by `now`.
  void expire(time_point now) noexcept;

 private:
  timer_cohort& fresh_cohort(duration length);
  void dissolve(timer_cohort& emptied) noexcept;

  list<timer_cohort> fresh_;
  std::unique_ptr<timer_wheel> stamped_;
  timer_cohort* last_set_at_ = nullptr;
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

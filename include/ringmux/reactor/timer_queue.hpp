// The timers of one core. It reads no clock: it is told the time.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <ringmux/core/list.hpp>
#include <ringmux/core/time.hpp>
#include <vector>

namespace ringmux::detail {

/// Must be cancelled, or have expired, before it is destroyed.
class timer : public list_hook<timer> {
 public:
  virtual void expire() noexcept = 0;

  [[nodiscard]] bool armed() const noexcept { return linked() || heap_index_ != not_in_heap; }

  /// A timer that is not armed can carry a due time, such as from one thread to another.
  void carry(time_point due) noexcept { due_ = due; }
  [[nodiscard]] time_point carried() const noexcept { return due_; }

 protected:
  ~timer() = default;

 private:
  friend class timer_queue;
  static constexpr std::uint32_t not_in_heap = std::numeric_limits<std::uint32_t>::max();

  time_point due_;  // until the timer is stamped, its length
  std::uint32_t heap_index_ = not_in_heap;
};

/// Timers of equal length come due in the order in which they were set, so they can wait in a plain queue. A few
/// such lanes take nearly all timers in constant time, and a heap takes the rest.
class timer_queue {
 public:
  /// The length counts from the next `stamp`, so a batch of timers needs one reading of the clock and none is early.
  void set_after(timer& added, duration length) noexcept {
    added.due_ = time_point(length);
    if (length != forever) fresh_.push_back(added);
  }

  void set_at(timer& added, time_point due);

  void cancel(timer& removed) noexcept {
    removed.unlink();
    if (removed.heap_index_ != timer::not_in_heap) [[unlikely]]
      remove_from_heap(removed);
  }

  [[nodiscard]] bool needs_stamp() const noexcept { return !fresh_.empty(); }
  void stamp(time_point now);

  /// When the first stamped timer is due, or `never`.
  [[nodiscard]] time_point next() const noexcept;

  /// Expires, earliest first, the stamped timers that are due by `now`.
  void expire(time_point now) noexcept;

 private:
  [[nodiscard]] timer* earliest() const noexcept;
  void remove_from_heap(timer& removed) noexcept;
  void sift(timer& moved, std::size_t index) noexcept;

  list<timer> fresh_;
  std::array<list<timer>, 4> lanes_;
  std::vector<timer*> heap_;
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

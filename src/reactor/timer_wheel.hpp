// Puts cohorts of timers in the order in which they are due, at a cost for each that does not grow with their number.
#pragma once

#include <array>
#include <cstdint>
#include <ringmux/reactor/timer_queue.hpp>
#include <vector>

namespace ringmux::detail {

/// A time is a number of base 64, and a cohort's slot is given by the highest digit in which its time differs from the
/// wheel's. So a slot's number rises with its times. When the first slot comes due, the wheel's time moves there and
/// its cohorts are dealt out by their lower digits. Those that are due together keep the order in which they were
/// added.
class timer_wheel {
 public:
  void add(timer_cohort& added);
  void remove(timer_cohort& removed) noexcept;

  /// No cohort is due before this. It is exact unless the first was removed from among many.
  [[nodiscard]] time_point next() const noexcept;

  /// Moves the cohorts that are due at `next()` to `due`. It must not be `never`.
  void advance(list<timer_cohort>& due);

  /// Moves all, in no order.
  void clear(list<timer_cohort>& into) noexcept;

 private:
  static constexpr unsigned digit_bits = 6;
  static constexpr std::size_t base = 64;
  static constexpr std::size_t digits = 11;

  /// Not a list, which could be fetched from memory only one cohort at a time.
  using cohorts = std::vector<timer_cohort*, block_allocator<timer_cohort*>>;

  struct slot {
    void add(timer_cohort& added);
    void close_gaps() noexcept;

    cohorts members;  // null where one was removed
    std::size_t removed = 0;
    time_point earliest = never;
  };

  [[nodiscard]] std::size_t number_for(time_point due) const noexcept;
  [[nodiscard]] std::size_t first_number() const noexcept;
  cohorts empty_slot(std::size_t number) noexcept;

  time_point time_;
  std::uint64_t digits_in_use_ = 0;
  std::array<std::uint64_t, digits> slots_in_use_{};
  std::array<slot, digits * base> slots_;
};

}  // namespace ringmux::detail

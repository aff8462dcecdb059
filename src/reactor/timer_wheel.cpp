#include "reactor/timer_wheel.hpp"

#include <algorithm>
#include <bit>
#include <ringmux/core/prefetch.hpp>
#include <utility>

namespace ringmux::detail {
namespace {

std::uint64_t ticks_of(time_point time) noexcept { return static_cast<std::uint64_t>(time.time_since_epoch().count()); }

constexpr std::uint64_t only_bit(std::size_t index) noexcept { return std::uint64_t{1} << index; }

}  // namespace

void timer_wheel::slot::add(timer_cohort& added) {
  added.place = members.size();
  members.push_back(&added);
  earliest = std::min(earliest, added.due);
}

void timer_wheel::slot::close_gaps() noexcept {
  std::erase(members, nullptr);
  removed = 0;
  earliest = never;
  for (std::size_t place = 0; place < members.size(); ++place) {
    members[place]->place = place;
    earliest = std::min(earliest, members[place]->due);
  }
}

std::size_t timer_wheel::number_for(time_point due) const noexcept {
  const auto digit = (static_cast<std::size_t>(std::bit_width((ticks_of(due) ^ ticks_of(time_)) | 1)) - 1) / digit_bits;
  return (digit * base) + ((ticks_of(due) >> (digit * digit_bits)) % base);
}

std::size_t timer_wheel::first_number() const noexcept {
  const auto digit = static_cast<std::size_t>(std::countr_zero(digits_in_use_));
  return (digit * base) + static_cast<std::size_t>(std::countr_zero(slots_in_use_[digit]));
}

time_point timer_wheel::next() const noexcept { return digits_in_use_ == 0 ? never : slots_[first_number()].earliest; }

void timer_wheel::add(timer_cohort& added) {
  added.due = std::max(added.due, time_);
  const std::size_t number = number_for(added.due);
  slots_[number].add(added);
  slots_in_use_[number / base] |= only_bit(number % base);
  digits_in_use_ |= only_bit(number / base);
}

timer_wheel::cohorts timer_wheel::empty_slot(std::size_t number) noexcept {
  slots_in_use_[number / base] &= ~only_bit(number % base);
  if (slots_in_use_[number / base] == 0) digits_in_use_ &= ~only_bit(number / base);
  return std::exchange(slots_[number], {}).members;
}

void timer_wheel::remove(timer_cohort& removed) noexcept {
  constexpr std::size_t few = 16;
  const std::size_t number = number_for(removed.due);
  slot& holder = slots_[number];
  holder.members[removed.place] = nullptr;
  if (++holder.removed == holder.members.size()) {
    empty_slot(number);
  } else if (2 * holder.removed > holder.members.size() ||
             (removed.due == holder.earliest && holder.members.size() <= few)) {
    holder.close_gaps();
  }
}

void timer_wheel::advance(list<timer_cohort>& due) {
  constexpr std::size_t lead = 16;
  constexpr std::size_t stay_cached = 512;
  time_ = next();
  const cohorts dealt = empty_slot(first_number());
  for (std::size_t i = 0; i < dealt.size(); ++i) {
    if (i + lead < dealt.size()) prefetch_lines<2>(dealt[i + lead]);
    if (dealt[i] == nullptr) continue;
    timer_cohort& each = *dealt[i];
    if (dealt.size() <= stay_cached) prefetch_lines<2, 1>(each.front());
    each.due == time_ ? due.push_back(each) : add(each);
  }
}

void timer_wheel::clear(list<timer_cohort>& into) noexcept {
  while (digits_in_use_ != 0)
    for (timer_cohort* each : empty_slot(first_number()))
      if (each != nullptr) into.push_back(*each);
}

}  // namespace ringmux::detail

// Points in time and lengths of time.
#pragma once

#include <chrono>
#include <ringmux/core/compiler.hpp>

namespace ringmux {

using time_point = std::chrono::steady_clock::time_point;

/// Nanoseconds that any `std::chrono` duration converts to. It rounds up, and saturates instead of overflowing, so
/// `0.5s` and `std::chrono::hours::max()` mean what they say.
class duration : public std::chrono::nanoseconds {
 public:
  constexpr duration() noexcept : std::chrono::nanoseconds(0) {}

  template <class Rep, class Period>
  constexpr duration(std::chrono::duration<Rep, Period> length) noexcept
      : std::chrono::nanoseconds(saturated(length)) {}

 private:
  template <class Rep, class Period>
  static constexpr std::chrono::nanoseconds saturated(std::chrono::duration<Rep, Period> length) noexcept {
    constexpr double limit = 9e9;  // seconds; 64 bits of nanoseconds end at 9.2e9
    const double seconds = std::chrono::duration<double>(length).count();
    if (seconds > -limit && seconds < limit) return std::chrono::ceil<std::chrono::nanoseconds>(length);
    return seconds < 0 ? min() : max();
  }
};

/// As a timeout: no deadline.
inline constexpr duration forever = std::chrono::nanoseconds::max();

namespace detail {

inline constexpr time_point never = time_point::max();

constexpr time_point later(time_point start, std::chrono::nanoseconds length) noexcept {
  if (length.count() <= 0) return start;
  return start > never - length ? never : start + length;
}

}  // namespace detail
}  // namespace ringmux

// A simulation's clock, its only source of chance, what is due to happen, and the record of what has.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <ringmux/core/time.hpp>
#include <string_view>

namespace ringmux::detail::simulated {

class timeline {
 public:
  using trace_sink = std::function<void(std::string_view line)>;

  timeline(std::uint64_t seed, trace_sink trace) : random_(seed), trace_(std::move(trace)) {}

  [[nodiscard]] time_point now() const noexcept { return now_; }
  [[nodiscard]] duration elapsed() const noexcept { return now_ - beginning; }
  [[nodiscard]] time_point in(duration length) const noexcept { return later(now_, length); }
  void advance_to(time_point when) noexcept { now_ = std::max(now_, when); }

  // No standard distribution is used, since each library has its own algorithms and a seed must mean the same on all.

  [[nodiscard]] std::uint64_t random() noexcept { return random_(); }
  [[nodiscard]] std::uint64_t between(std::uint64_t least, std::uint64_t most) noexcept;
  [[nodiscard]] duration between(duration least, duration most) noexcept;
  [[nodiscard]] bool chance(double probability) noexcept;

  /// Events of one moment happen in the order in which they were added. One that is due `never` is dropped.
  void at(time_point due, std::function<void()> event);
  void after(duration length, std::function<void()> event) { at(in(length), std::move(event)); }

  [[nodiscard]] time_point next() const noexcept { return events_.empty() ? never : events_.begin()->first; }
  void run_next() { events_.extract(events_.begin()).mapped()(); }
  void clear() noexcept { events_.clear(); }

  /// Records that `subject` did `what`, with `data` if there was any.
  void note(std::string_view subject, std::string_view what, std::string_view data = {});
  [[nodiscard]] std::uint64_t digest() const noexcept { return digest_; }

 private:
  /// Not the clock's epoch, so that a `time_point{}` is as far in the past as it is on a real machine.
  static constexpr time_point beginning{std::chrono::hours(1000)};

  time_point now_ = beginning;
  std::mt19937_64 random_;
  std::multimap<time_point, std::function<void()>> events_;
  trace_sink trace_;
  std::uint64_t digest_ = 0;
};

}  // namespace ringmux::detail::simulated

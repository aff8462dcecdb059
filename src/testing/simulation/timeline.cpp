#include "testing/simulation/timeline.hpp"

#include <fmt/format.h>

#include <bit>
#include <ringmux/core/text.hpp>

namespace ringmux::detail::simulated {

std::uint64_t timeline::between(std::uint64_t least, std::uint64_t most) noexcept {
  const std::uint64_t choices = most - least + 1;  // 0 for all 2^64 of them
  return choices == 0 ? random() : least + (random() % choices);
}

duration timeline::between(duration least, duration most) noexcept {
  const auto ticks = [](duration length) { return static_cast<std::uint64_t>(length.count()); };
  return std::chrono::nanoseconds(static_cast<std::int64_t>(between(ticks(least), ticks(most))));
}

bool timeline::chance(double probability) noexcept {
  return static_cast<double>(random() >> 11) * 0x1p-53 < probability;
}

void timeline::at(time_point due, std::function<void()> event) {
  if (due != never) events_.emplace(due, std::move(event));
}

void timeline::note(std::string_view subject, std::string_view what, std::string_view data) {
  const auto mix = [this](std::uint64_t value) { digest_ = (std::rotl(digest_, 23) ^ value) * 0x9e3779b97f4a7c15; };
  mix(static_cast<std::uint64_t>(elapsed().count()));
  for (const std::string_view part : {subject, what, data}) mix(std::hash<std::string_view>()(part));
  if (!trace_) return;
  constexpr std::size_t shown = 32;
  std::string line = fmt::format("{:12.6f} {} {}", std::chrono::duration<double>(elapsed()).count(), subject, what);
  if (!data.empty()) line += fmt::format(" {} bytes: {}", data.size(), printable(data.substr(0, shown)));
  trace_(line);
}

}  // namespace ringmux::detail::simulated

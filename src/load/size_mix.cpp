#include <algorithm>
#include <ringmux/load/size_mix.hpp>
#include <utility>

namespace ringmux::load {
namespace {

/// Tokens are consecutive. Each round lets every bit affect those above it, and then those below.
std::uint64_t scramble(std::uint64_t value) noexcept {
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  for (int round = 0; round < 3; ++round) {
    value *= golden_ratio;
    value ^= value >> 32;
  }
  return value;
}

}  // namespace

size_mix::size_mix(std::vector<part> parts) : parts_{std::move(parts)} {
  for (const part& each : parts_) {
    total_weight_ += each.weight;
    largest_ = std::max(largest_, each.most);
  }
  fixed_ = std::ranges::all_of(parts_, [this](const part& each) { return each.least == largest_; });
}

std::size_t size_mix::size_for(std::uint64_t token) const noexcept {
  const std::uint64_t draw = scramble(token);
  double place = static_cast<double>(draw >> 32) / 0x1p32 * total_weight_;
  const part* chosen = parts_.data();
  for (; chosen != &parts_.back() && place >= chosen->weight; ++chosen) place -= chosen->weight;
  return chosen->least + (scramble(draw) % (chosen->most - chosen->least + 1));
}

}  // namespace ringmux::load

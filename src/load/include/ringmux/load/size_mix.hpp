// The sizes that requests have: one, a range, or a weighted mix of those.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace ringmux::load {

class size_mix {
 public:
  struct part {
    std::size_t least = 0;
    std::size_t most = 0;
    double weight = 1;
  };

  explicit size_mix(std::size_t size) : size_mix(std::vector<part>{{.least = size, .most = size}}) {}

  /// There is at least one part, and every weight is above zero.
  explicit size_mix(std::vector<part> parts);

  [[nodiscard]] std::size_t largest() const noexcept { return largest_; }
  [[nodiscard]] bool is_fixed() const noexcept { return fixed_; }

  /// Looks random, but depends on the token alone, so nothing need be remembered to check a reply.
  [[nodiscard]] std::size_t size_for(std::uint64_t token) const noexcept;

 private:
  std::vector<part> parts_;
  double total_weight_ = 0;
  std::size_t largest_ = 0;
  bool fixed_ = true;
};

}  // namespace ringmux::load

// Makes requests that differ by a token, and tells whether a reply echoes the one with a given token.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace ringmux::load {

/// A body is its token, lowest byte first and as much as fits, then filler. From 16 bytes on it also ends in the
/// token, which exposes a reply spliced from two. Calls copy their request, so one of these serves a whole core.
class request_body {
 public:
  explicit request_body(std::size_t size);

  [[nodiscard]] std::size_t size() const noexcept { return body_.size(); }

  /// Valid until the next use of this object.
  [[nodiscard]] std::string_view with(std::uint64_t token) noexcept {
    std::array<char, token_size> digits{};
    for (std::size_t i = 0; i < token_size; ++i) digits[i] = static_cast<char>(token >> (8 * i));
    // Fixed lengths let the usual sizes compile to plain stores.
    if (body_.size() < token_size) {
      std::copy_n(digits.begin(), body_.size(), body_.begin());
    } else {
      std::ranges::copy(digits, body_.begin());
      if (body_.size() >= 2 * token_size) std::ranges::copy(digits, body_.end() - token_size);
    }
    return body_;
  }

  /// Compares every byte.
  [[nodiscard]] bool is_echo(std::string_view reply, std::uint64_t token) noexcept { return reply == with(token); }

 private:
  static constexpr std::size_t token_size = sizeof(std::uint64_t);

  std::string body_;
};

}  // namespace ringmux::load

// Makes requests that differ by a token, and tells whether a reply echoes the one with a given token.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <ringmux/load/size_mix.hpp>
#include <string>
#include <string_view>

namespace ringmux::load {

/// A body is its token, lowest byte first and as much as fits, then filler. From 16 bytes on it also ends in the
/// token, which exposes a reply spliced from two. Calls copy their request, so one of these serves a whole core.
class request_body {
 public:
  explicit request_body(size_mix sizes);

  /// What `--size` gives the call with this token.
  [[nodiscard]] std::size_t size_for(std::uint64_t token) const noexcept {
    return sizes_.is_fixed() ? size_ : sizes_.size_for(token);
  }

  /// Valid until the next use of this object.
  [[nodiscard]] std::string_view with(std::uint64_t token) noexcept {
    if (!sizes_.is_fixed()) resize(sizes_.size_for(token));
    std::array<char, token_size> digits{};
#pragma GCC unroll 8
    for (std::size_t i = 0; i < token_size; ++i) digits[i] = static_cast<char>(token >> (8 * i));
    char* const start = buffer_.data();
    std::ranges::copy(digits, start);
    if (size_ >= 2 * token_size) std::ranges::copy(digits, start + size_ - token_size);
    return {start, size_};
  }

  /// Compares every byte.
  [[nodiscard]] bool is_echo(std::string_view reply, std::uint64_t token) noexcept { return reply == with(token); }

 private:
  static constexpr std::size_t token_size = sizeof(std::uint64_t);

  void resize(std::size_t size) noexcept;
  void fill(std::size_t from, std::size_t to) noexcept;

  size_mix sizes_;
  std::size_t size_;
  std::string buffer_;  // has room for a whole token, however short the body
};

}  // namespace ringmux::load

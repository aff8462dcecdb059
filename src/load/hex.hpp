// Reads bytes the way people write them down: `00 0a ff`, `000AFF`, `0x00, 0x0a`, `\x00\x0a`, `00:0a`.
#pragma once

#include <string>
#include <string_view>

namespace ringmux::load {

/// Bytes, of which some may be left open.
struct byte_pattern {
  std::string bytes;
  /// For each byte, the bits that matter.
  std::string mask;

  [[nodiscard]] bool begins(std::string_view data) const noexcept;
};

/// `??` stands for any byte. Throws `usage_error`.
[[nodiscard]] byte_pattern parse_pattern(std::string_view text);

/// Throws `usage_error`.
[[nodiscard]] std::string parse_hex(std::string_view text);

}  // namespace ringmux::load

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <ringmux/core/text.hpp>

namespace ringmux {
namespace {

constexpr auto is_visible_ascii = [](char byte) { return byte >= ' ' && byte <= '~'; };

/// The length of the UTF-8 sequence of several bytes that `text` starts with, or 0 if there is none or it is a control.
std::size_t visible_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const std::size_t length = 2 + static_cast<std::size_t>(lead >= 0xe0) + static_cast<std::size_t>(lead >= 0xf0);
  if (text.size() < length) return 0;
  char32_t point = lead & (0x7fU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    point = (point << 6) | static_cast<char32_t>(byte & 0x3f);
  }
  const bool overlong = (length == 3 && point < 0x800) || (length == 4 && point < 0x10000);
  const bool surrogate = point >= 0xd800 && point <= 0xdfff;
  const bool reorders_or_breaks = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
  return point < 0xa0 || point > 0x10ffff || overlong || surrogate || reorders_or_breaks ? 0 : length;
}

std::string escaped(char byte) {
  switch (byte) {
    case '\n':
      return "\\n";
    case '\r':
      return "\\r";
    case '\t':
      return "\\t";
    default:
      return fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  }
}

}  // namespace

std::string printable(std::string_view text) {
  std::string safe;
  safe.reserve(text.size());
  while (!text.empty()) {
    const auto plain = static_cast<std::size_t>(std::ranges::find_if_not(text, is_visible_ascii) - text.begin());
    const std::size_t length = plain > 0 ? plain : visible_length(text);
    if (length == 0) {
      safe += escaped(text.front());
    } else {
      safe += text.substr(0, length);
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return safe;
}

std::string to_string(duration length) {
  if (length == forever) return "forever";
  const auto count = static_cast<double>(length.count());
  if (std::abs(count) >= 1e9 || count == 0) return fmt::format("{:g}s", count / 1e9);
  if (std::abs(count) >= 1e6) return fmt::format("{:g}ms", count / 1e6);
  if (std::abs(count) >= 1e3) return fmt::format("{:g}us", count / 1e3);
  return fmt::format("{:g}ns", count);
}

}  // namespace ringmux

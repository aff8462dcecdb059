// The pieces of RESP that its cutter and its parser share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <ringmux/core/error.hpp>
#include <string_view>

namespace ringmux::resp {

[[noreturn]] void throw_malformed(std::string_view why);

/// How an element goes on after its mark.
enum class shape : std::uint8_t { line, blob, list, pairs, attributes };

inline shape shape_of(char mark) {
  switch (mark) {
    case '+':
    case '-':
    case ':':
    case ',':
    case '#':
    case '(':
    case '_':
      return shape::line;
    case '$':
    case '!':
    case '=':
      return shape::blob;
    case '*':
    case '~':
    case '>':
      return shape::list;
    case '%':
      return shape::pairs;
    case '|':
      return shape::attributes;
    default:
      throw_malformed("an element begins with no known mark");
  }
}

/// The first '\n' from `from` on, or npos. Most lines are too short to be worth a call to memchr.
inline std::size_t find_line_end(std::string_view text, std::size_t from) noexcept {
  for (const std::size_t near = std::min(text.size(), from + 8); from < near; ++from)
    if (text[from] == '\n') return from;
  return text.find('\n', from);
}

/// What lies between the mark at `start` and the CR LF that ends at `end`.
inline std::string_view line_between(std::string_view text, std::size_t start, std::size_t end) {
  if (end < start + 2 || text[end - 1] != '\r') throw_malformed("a line does not end in CR LF");
  return {text.data() + start + 1, end - start - 2};
}

/// A count of bytes or of elements. Nothing for RESP2's null, which only strings and arrays have.
inline std::optional<std::size_t> to_count(char mark, std::string_view line) {
  constexpr std::size_t most_digits = 10;  // more than any frame can hold, and too few to overflow a sum
  std::size_t count = 0;
  bool is_number = !line.empty() && line.size() <= most_digits;
  for (const char digit : line) {
    is_number &= digit >= '0' && digit <= '9';
    count = (count * 10) + static_cast<std::size_t>(digit - '0');
  }
  if (is_number) [[likely]]
    return count;
  if (line != "-1" || (mark != '$' && mark != '*'))
    throw_malformed(line == "?" ? "streamed strings and aggregates are not supported" : "a count is not a number");
  return std::nullopt;
}

/// Takes the line "<mark><count>" off the front of what may be anything, or cut short.
inline std::optional<std::size_t> take_count(std::string_view& rest, char mark) noexcept {
  if (!rest.starts_with(mark)) return std::nullopt;
  std::size_t count = 0;
  std::size_t at = 1;
  for (; at < rest.size() && rest[at] >= '0' && rest[at] <= '9'; ++at)
    count = (count * 10) + static_cast<std::size_t>(rest[at] - '0');
  if (at + 2 > rest.size()) return std::nullopt;
  rest.remove_prefix(at + 2);
  return count;
}

/// Likewise a counted string. Empty, and so is `rest`, if there is no whole one.
inline std::string_view take_word(std::string_view& rest) noexcept {
  const std::optional<std::size_t> size = take_count(rest, '$');
  if (!size || *size > rest.size() || rest.size() - *size < 2) return rest = {};
  const std::string_view word(rest.data(), *size);
  rest.remove_prefix(*size + 2);
  return word;
}

inline bool is_word(std::string_view word, std::string_view lower_case) noexcept {
  const auto lower = [](char each) { return each >= 'A' && each <= 'Z' ? static_cast<char>(each - 'A' + 'a') : each; };
  return std::ranges::equal(word, lower_case, {}, lower);
}

}  // namespace ringmux::resp

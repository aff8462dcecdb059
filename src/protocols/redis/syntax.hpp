// The pieces of RESP that its cutter and its parser share.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <ringmux/core/error.hpp>
#include <string_view>

namespace ringmux::resp {

[[noreturn]] void throw_malformed(std::string_view why);
[[noreturn]] void throw_cut_short();

/// How an element goes on after its mark.
enum class shape : std::uint8_t { unknown, line, blob, list, pairs, attributes };

[[gnu::always_inline]] inline shape shape_of(char mark) {
  static constexpr auto shapes = [] {
    std::array<shape, 256> table{};
    const auto give = [&table](std::string_view marks, shape form) {
      for (const char each : marks) table[static_cast<unsigned char>(each)] = form;
    };
    give("+-:,#(_", shape::line);
    give("$!=", shape::blob);
    give("*~>", shape::list);
    give("%", shape::pairs);
    give("|", shape::attributes);
    return table;
  }();
  const shape form = shapes[static_cast<unsigned char>(mark)];
  if (form == shape::unknown) throw_malformed("an element begins with no known mark");
  return form;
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

/// The line that opens a string or an aggregate.
struct count_line {
  /// RESP2's null, which only strings and arrays have, is this count, so that `size_of_string` is zero.
  static constexpr std::size_t null = std::size_t{0} - 2;

  /// What follows the line, if it opens a string.
  [[nodiscard]] std::size_t size_of_string() const noexcept { return count + 2; }

  /// With its mark and its end; zero if it is cut short.
  std::size_t size = 0;
  /// Of bytes or of elements.
  std::size_t count = 0;
};

inline constexpr std::size_t most_digits = 10;  // more than any frame can hold, and too few to overflow a sum

/// For a line that is not a mark, digits and CR LF.
count_line read_odd_count_line(std::string_view text);

/// `text` begins with the mark.
[[gnu::always_inline]] inline count_line read_count_line(std::string_view text) {
  std::size_t count = 0;
  for (std::size_t at = 1; at + 1 < text.size() && at <= most_digits + 1; ++at) {
    const unsigned digit = static_cast<unsigned char>(text[at]) - unsigned{'0'};
    if (digit > 9) {
      if (at == 1 || text[at] != '\r' || text[at + 1] != '\n') break;
      return {.size = at + 2, .count = count};
    }
    count = (count * 10) + digit;
  }
  return read_odd_count_line(text);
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

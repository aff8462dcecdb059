#include "protocols/redis/syntax.hpp"

namespace ringmux::resp {

void throw_malformed(std::string_view why) { throw failure(errc::bad_frame, fmt::format("this is not RESP: {}", why)); }

void throw_cut_short() { throw_malformed("it ends in the middle of a value"); }

count_line read_odd_count_line(std::string_view text) {
  constexpr std::size_t longest = 1 + most_digits + 2;
  const std::size_t end = text.substr(0, longest).find('\n');
  if (end == std::string_view::npos && text.size() < longest) return {};
  const std::string_view line = end == std::string_view::npos ? "" : line_between(text, 0, end);
  if (line != "-1" || (text.front() != '$' && text.front() != '*'))
    throw_malformed(line == "?" ? "streamed strings and aggregates are not supported" : "a count is not a number");
  return {.size = end + 1, .count = count_line::null};
}

}  // namespace ringmux::resp

// Values as the user types and reads them: numbers with units, hex, and files of frames.
#include <doctest/doctest.h>

#include "frame_layout.hpp"
#include "hex.hpp"
#include "units.hpp"
#include "usage_error.hpp"

namespace ringmux::load {
namespace {

using namespace std::chrono_literals;

TEST_CASE("durations are read in any case, with fractions and blanks") {
  CHECK(parse_duration("5s") == 5s);
  CHECK(parse_duration("250 ms") == 250ms);
  CHECK(parse_duration("1.5S") == 1500ms);
  CHECK(parse_duration(" .5 Min ") == 30s);
  CHECK(parse_duration("2m") == 2min);
  CHECK(parse_duration("1h") == 1h);
  CHECK(parse_duration("7us") == 7us);
  CHECK(parse_duration("7\u00b5s") == 7us);
  CHECK(parse_duration("0") == 0s);
}

TEST_CASE("sizes tell decimal units from binary ones") {
  CHECK(parse_size("0") == 0);
  CHECK(parse_size("12B") == 12);
  CHECK(parse_size("64k") == 64'000);
  CHECK(parse_size("64 kB") == 64'000);
  CHECK(parse_size("64KiB") == 65'536);
  CHECK(parse_size("1.5mib") == 1'572'864);
}

TEST_CASE("a count may have a fraction if its unit makes it whole") {
  CHECK(parse_count("10k") == 10'000);
  CHECK(parse_count("1.1K") == 1100);
  CHECK(parse_count("4.35k") == 4350);
  CHECK(parse_count("1.5M") == 1'500'000);
  CHECK(parse_count("1e3") == 1000);
}

TEST_CASE("figures are written for reading") {
  CHECK(format_count(0) == "0");
  CHECK(format_count(999) == "999");
  CHECK(format_count(1'234'567) == "1,234,567");
  CHECK(format_size(0) == "0 bytes");
  CHECK(format_size(1025) == "1,025 bytes");
  CHECK(format_size(65'536) == "64 KiB");
  CHECK(format_duration(12'345ns) == "12.3us");
  CHECK(format_duration(999'700ns) == "1ms");
  CHECK(format_duration(1h) == "3600s");
}

TEST_CASE("hex means the same however it is written") {
  for (const char* text : {"000aff", "00 0A FF", "0x00, 0x0a, 0xFF", R"(\x00\x0a\xff)", "00:0a:ff", "0x000aff\r\n"})
    CHECK(parse_hex(text) == std::string("\0\n\xff", 3));
  CHECK(parse_pattern("61 ?? 63").begins("abcd"));
  CHECK_FALSE(parse_pattern("61 ?? 63").begins("abd"));
  CHECK_FALSE(parse_pattern("61 ??").begins("a"));
}

TEST_CASE("files of frames are cut by line or by length, and a length of zero is filled in") {
  const frame_layout layout{.length = parse_length_field("1:2,le,adjust=-3"), .id = {}, .token = {}};
  const std::vector<std::string> frames{{"a\4\0b", 4}, {"c\3\0", 3}};
  CHECK((layout.frames_from_lines("\xef\xbb\xbf# two\r\n61 0000 62 # zero\r\n\r\n63 0300") == frames));
  CHECK((layout.frames_from_stream(frames[0] + frames[1]) == frames));
  CHECK_THROWS_WITH_AS((void)layout.frames_from_lines("630300\n\nxy"),
                       "line 3: at column 1, 'xy' does not start with two hex digits", usage_error);
  CHECK_THROWS_AS((void)layout.frames_from_lines("# none\n"), usage_error);
  CHECK_THROWS_AS((void)layout.frames_from_stream(frames[0] + frames[0].substr(0, 3)), usage_error);
  CHECK_THROWS_AS((void)layout.frames_from_stream(std::string(8, '\0')), usage_error);
}

}  // namespace
}  // namespace ringmux::load

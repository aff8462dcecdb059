#include "units.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <span>

#include "usage_error.hpp"

namespace ringmux::load {
namespace {

struct unit {
  std::string_view name;
  double factor;
};

constexpr double kibi = 1024;
constexpr auto count_units = std::to_array<unit>({{"", 1}, {"k", 1e3}, {"m", 1e6}, {"g", 1e9}});
// clang-format off
constexpr auto size_units = std::to_array<unit>({
    {"", 1}, {"b", 1}, {"byte", 1}, {"bytes", 1},
    {"k", 1e3}, {"kb", 1e3}, {"ki", kibi}, {"kib", kibi},
    {"m", 1e6}, {"mb", 1e6}, {"mi", kibi * kibi}, {"mib", kibi * kibi},
    {"g", 1e9}, {"gb", 1e9}, {"gi", kibi * kibi * kibi}, {"gib", kibi * kibi * kibi}});
constexpr auto duration_units = std::to_array<unit>({
    {"ns", 1}, {"us", 1e3}, {"\u00b5s", 1e3}, {"\u03bcs", 1e3}, {"ms", 1e6}, {"msec", 1e6},
    {"s", 1e9}, {"sec", 1e9}, {"secs", 1e9}, {"second", 1e9}, {"seconds", 1e9},
    {"m", 60e9}, {"min", 60e9}, {"mins", 60e9}, {"minute", 60e9}, {"minutes", 60e9},
    {"h", 3600e9}, {"hour", 3600e9}, {"hours", 3600e9}});
// clang-format on

// Leaves room to add several durations to the clock, whose range is 9.2e18 nanoseconds.
constexpr double largest_value = 1e18;

std::string_view trim(std::string_view text) {
  const auto first = text.find_first_not_of(" \t");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t") - first + 1);
}

bool spells(std::string_view typed, std::string_view name) {
  return std::ranges::equal(typed, name, [](unsigned char a, unsigned char b) { return std::tolower(a) == b; });
}

double parse_quantity(std::string_view text, std::span<const unit> units, std::string_view examples) {
  const auto mistake = [&](std::string_view cause) {
    return usage_error{fmt::format("'{}' {}; write it like {}", text, cause, examples)};
  };
  const std::string_view typed = trim(text);
  const char* const end = typed.data() + typed.size();
  double number = 0;
  const auto [rest, status] = std::from_chars(typed.data(), end, number);
  if (status == std::errc::result_out_of_range) throw mistake("is out of range");
  if (status != std::errc{} || !std::isfinite(number)) throw mistake("is not a number");
  if (number < 0) throw mistake("is negative");

  const std::string_view suffix = trim({rest, end});
  if (number == 0 && suffix.empty()) return 0;
  const auto found = std::ranges::find_if(units, [&](const unit& each) { return spells(suffix, each.name); });
  if (found == units.end()) {
    throw mistake(suffix.empty() ? "needs a unit" : fmt::format("has the unknown unit '{}'", suffix));
  }
  const double value = number * found->factor;
  if (value > largest_value) throw mistake("is out of range");
  return value;
}

std::uint64_t parse_whole(std::string_view text, std::span<const unit> units, std::string_view examples) {
  const double value = parse_quantity(text, units, examples);
  const double whole = std::round(value);
  // Decimal fractions are inexact in binary: 1.1k comes out a hair above 1100.
  if (std::abs(value - whole) > value * 1e-14) throw usage_error{fmt::format("'{}' is not a whole number", text)};
  return static_cast<std::uint64_t>(whole);
}

}  // namespace

std::uint64_t parse_count(std::string_view text) { return parse_whole(text, count_units, "64, 10k or 1.5M"); }

std::uint64_t parse_size(std::string_view text) { return parse_whole(text, size_units, "12, 10kB or 64KiB"); }

std::chrono::nanoseconds parse_duration(std::string_view text) {
  return std::chrono::nanoseconds{std::llround(parse_quantity(text, duration_units, "250ms, 5s or 2min"))};
}

std::string format_count(std::uint64_t count) {
  std::string digits = std::to_string(count);
  for (std::size_t at = digits.size(); at > 3;) digits.insert(at -= 3, 1, ',');
  return digits;
}

std::string format_size(std::uint64_t size) {
  std::string_view name = size == 1 ? "byte" : "bytes";
  for (const std::string_view larger : {"KiB", "MiB", "GiB"}) {
    if (size == 0 || size % 1024 != 0) break;
    size /= 1024;
    name = larger;
  }
  return fmt::format("{} {}", format_count(size), name);
}

std::string format_duration(std::chrono::nanoseconds duration) {
  auto value = static_cast<double>(duration.count());
  for (const std::string_view name : {"ns", "us", "ms", "s"}) {
    if (value < 999.5) return fmt::format("{:.3g}{}", value, name);
    value /= 1000;
  }
  return fmt::format("{}s", std::chrono::round<std::chrono::seconds>(duration).count());
}

}  // namespace ringmux::load

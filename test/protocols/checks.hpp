// What the tests of the protocols all use.
#pragma once

#include <doctest/doctest.h>

#include <ringmux/client/channel.hpp>
#include <ringmux/client/pool.hpp>
#include <ringmux/core/text.hpp>
#include <ringmux/testing/protocol_harness.hpp>
#include <string>

template <>
struct doctest::StringMaker<ringmux::bytes> {
  static String convert(const ringmux::bytes& value) { return ringmux::printable(value.view().substr(0, 200)).c_str(); }
};

template <>
struct doctest::StringMaker<std::string> {
  static String convert(const std::string& value) { return ringmux::printable(value.substr(0, 300)).c_str(); }
};

namespace ringmux::test {

using namespace std::literals;
using testing::from;
using testing::protocol_harness;

/// Long enough for a machine that is busy with other tests.
inline constexpr duration patience = 60s;

/// "00 ff" is two bytes.
inline bytes hex(std::string_view digits) {
  std::string made;
  for (std::size_t at = 0; at < digits.size(); at += digits[at] == ' ' ? 1 : 2)
    if (digits[at] != ' ') made += static_cast<char>(std::stoi(std::string(digits.substr(at, 2)), nullptr, 16));
  return made;
}

inline doctest::String describe(const error& cause) { return fmt::format("{}: {}", cause.kind(), cause).c_str(); }

/// "<kind>: <message>", or "no error", to compare with `doctest::Contains`.
template <class T>
doctest::String failure_of(const result<T>& outcome) {
  return outcome ? "no error" : describe(outcome.error());
}

inline doctest::String failure_of(detail::function_ref<void()> action) {
  try {
    action();
  } catch (const failure& thrown) {
    return describe(thrown.error());
  }
  return "no error";
}

using doctest::Contains;

}  // namespace ringmux::test

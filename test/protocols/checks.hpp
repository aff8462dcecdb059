// What the tests of the protocols all use.
#pragma once

#include <doctest/doctest.h>

#include <ringmux/core/text.hpp>
#include <ringmux/testing/protocol_harness.hpp>
#include <string>

#include "support/observe.hpp"
#include "support/real_server.hpp"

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
using namespace support;
using doctest::Contains;
using testing::from;
using testing::protocol_harness;

using frames = std::vector<bytes>;

inline std::string repeated(std::string_view text, std::size_t count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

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

/// What keeps `request` from being sent, as `failure_of` puts it.
template <class P, class Request>
doctest::String refusal_by(const Request& request) {
  return failure_of([&] { (void)protocol_harness<P>().request_frame(request); });
}

/// Runs ringmux-load briefly, and checks that it finds every reply right.
inline void check_load_generator(std::string_view address, const std::string& protocol) {
  const std::string program = built("RINGMUX_LOAD", "ringmux-load, which -Dtools=enabled builds");
  CHECK(run_program({program, std::string(address), "--protocol", protocol, "--warmup", "0", "--duration", "200ms",
                     "--timeout", "60s", "--callers", "32"}) == 0);
}

}  // namespace ringmux::test

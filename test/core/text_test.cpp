// Durations, printable text and the log.
#include "support/observe.hpp"

using namespace support;

TEST_CASE("durations round up and saturate") {
  CHECK(ringmux::duration(0.5s).count() == 500'000'000);
  CHECK(ringmux::duration(std::chrono::duration<double, std::nano>(0.1)).count() == 1);
  CHECK(ringmux::duration(std::chrono::hours::max()).count() == ringmux::forever.count());
  CHECK(ringmux::to_string(1500ms) == "1.5s");
  CHECK(ringmux::to_string(200ms) == "200ms");
}

TEST_CASE("a peer's text stays text") {
  CHECK(ringmux::printable("caf\xc3\xa9 \x1b[2J\r\n\xff\xc2\x9b\xe2\x82") ==
        "caf\xc3\xa9 \\x1b[2J\\r\\n\\xff\\xc2\\x9b\\xe2\\x82");
  CHECK(ringmux::error(errc::rejected, "a\nb").message() == "a\\nb");
}

TEST_CASE("the current exception is logged, and outside a catch there is none") {
  const captured_log log;
  CHECK_THROWS_AS(ringmux::log_current_exception("tidying up"), ringmux::setup_error);
  try {
    throw std::runtime_error("disk full");
  } catch (const std::exception&) {
    ringmux::log_current_exception("tidying up");
  }
  CHECK(log.eventually_has("tidying up: it threw: disk full"));
}

TEST_CASE("a flood of log lines is cut short") {
  const captured_log log;
  for (int i = 0; i < 1000; ++i) ringmux::detail::log("again");
  const std::string text = log.text();
  CHECK(std::ranges::count(text, '\n') >= 20);
  CHECK(std::ranges::count(text, '\n') < 200);
}

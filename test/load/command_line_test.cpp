// What the user types: values with units, and the options that take them.
#include "command_line.hpp"

#include <doctest/doctest.h>

#include "units.hpp"
#include "usage_error.hpp"

namespace ringmux::load {
namespace {

using namespace std::chrono_literals;

constexpr machine host{.cores = 8, .memory = std::uint64_t{16} << 30};

load_settings settings_for(std::vector<std::string> arguments, const machine& where = host) {
  return std::get<load_settings>(parse_command_line(std::move(arguments), where));
}

void check_refused(std::vector<std::string> arguments, std::string_view cause) {
  std::string complaint = "no complaint";
  try {
    static_cast<void>(parse_command_line(std::move(arguments), host));
  } catch (const usage_error& mistake) {
    complaint = mistake.what();
  }
  CHECK_MESSAGE(complaint.find(cause) != std::string::npos, complaint, " lacks: ", std::string{cause});
}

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

TEST_CASE("no arguments mean five seconds against a server of its own, on half the cores") {
  const load_settings settings = settings_for({});
  CHECK_FALSE(settings.target);
  CHECK(settings.duration == 5s);
  CHECK(settings.callers == 256);
  CHECK(settings.cores == 4);
  CHECK_FALSE(settings.json);
  CHECK(settings_for({}, {.cores = 1, .memory = host.memory}).cores == 1);
}

TEST_CASE("a protocol is named in any case, and all but seq need a target") {
  CHECK(settings_for({}).protocol == protocol_name::seq);
  CHECK(settings_for({"localhost:1", "--protocol", "Redis"}).protocol == protocol_name::redis);
  check_refused({"localhost:1", "--protocol", "http"},
                "'http' is not one of seq, thrift, redis, memcached, dns, modbus");
  check_refused({"--protocol", "dns"}, "needs a TARGET");
}

TEST_CASE("the callers and the server each take a driver") {
  CHECK(settings_for({}).driver == driver_choice::automatic);
  CHECK(settings_for({"--driver", "io_uring"}).driver == driver_choice::io_uring);
  CHECK(std::get<serve_settings>(parse_command_line({"serve", ":0", "--driver=epoll"}, host)).driver ==
        driver_choice::epoll);
  check_refused({"--driver", "kqueue"}, "--driver: 'kqueue' is not one of auto, io_uring, epoll");
}

TEST_CASE("every option reaches its setting, and the last of a kind wins") {
  const load_settings settings =
      settings_for({"--callers", "1", "--callers", "10k", "--channels=2", "localhost:1", "--cores", "all", "--size",
                    "1KiB", "--duration", "2s", "--warmup", "0", "--timeout", "200 ms", "--json"});
  CHECK(settings.target == "localhost:1");
  CHECK(settings.callers == 10'000);
  CHECK(settings.channels == 2);
  CHECK(settings.cores == host.cores);
  CHECK(settings.size == 1024);
  CHECK(settings.duration == 2s);
  CHECK(settings.warmup == 0s);
  CHECK(settings.timeout == 200ms);
  CHECK(settings.json);
}

TEST_CASE("an empty target, as from an unset variable, does not mean a server of its own") {
  CHECK(settings_for({""}).target == "");
}

TEST_CASE("no core is started without a caller") { CHECK(settings_for({"--callers", "3", "--cores", "8"}).cores == 3); }

TEST_CASE("large bodies get fewer callers, unless the user names a number") {
  CHECK(settings_for({"--size", "16MiB"}).callers == 4);
  CHECK(settings_for({"--size", "1GB"}).callers == 1);
  CHECK(settings_for({"--size", "16MiB", "--callers", "32"}).callers == 32);
}

TEST_CASE("serve takes an address and cores") {
  const auto settings = std::get<serve_settings>(parse_command_line({"serve", "[::1]:0", "--cores", "3"}, host));
  CHECK(settings.address == "[::1]:0");
  CHECK(settings.cores == 3);
}

TEST_CASE("a mistake names the option and the cause") {
  check_refused({"--callers", "many"}, "--callers: 'many' is not a number");
  check_refused({"--callers", "nan"}, "is not a number");
  check_refused({"--callers", ""}, "is not a number");
  check_refused({"--callers", "0"}, "--callers: the least is 1");
  check_refused({"--callers", "-1"}, "is negative");
  check_refused({"--callers", "1.5"}, "is not a whole number");
  check_refused({"--callers", "99999999999999999999"}, "is out of range");
  check_refused({"--callers", "1e999"}, "is out of range");
  check_refused({"--channels", "1M"}, "--channels: the most is 65,535");
  check_refused({"--cores", "0"}, "--cores: the least is 1");
  check_refused({"--size", "1GiB"}, "--size: the most is 1,073,741,816");
  check_refused({"--size", "5s"}, "has the unknown unit 's'");
  check_refused({"--size", "1MiB", "--callers", "1M"}, "MiB of memory, and there are 16,384 MiB");
  check_refused({"--duration", "5"}, "--duration: '5' needs a unit");
  check_refused({"--duration", "0s"}, "must be more than zero");
  check_refused({"--warmup", "-1s"}, "is negative");
  check_refused({"--timeout", "1e9h"}, "is out of range");
  check_refused({"--timeout"}, "--timeout");
  check_refused({"--calers", "4"}, "unknown option '--calers'");
  check_refused({"a:1", "b:2"}, "unexpected argument 'b:2'");
  check_refused({"serve"}, "ADDRESS is required");
  check_refused({"serve", "a:1", "--json"}, "unknown option '--json'; see ringmux-load serve --help");
}

}  // namespace
}  // namespace ringmux::load

// The parts that judge, count and report calls, without a socket.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "histogram.hpp"
#include "report.hpp"
#include "request_body.hpp"
#include "tally.hpp"

namespace ringmux::load {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

bool is_close(nanoseconds estimate, nanoseconds exact) { return std::chrono::abs(estimate - exact) <= exact / 250; }

TEST_CASE("percentiles are within 0.4% of those of the exact samples, also when merged from two cores") {
  std::mt19937_64 random{7};
  std::uniform_real_distribution<double> exponent{0, 12};
  std::vector<nanoseconds> samples(20'000);
  histogram whole;
  histogram rest;
  for (nanoseconds& sample : samples) {
    sample = nanoseconds{std::llround(std::pow(10, exponent(random)))};
    (sample.count() % 3 == 0 ? whole : rest).record(sample);
  }
  whole.merge(rest);
  std::ranges::sort(samples);

  CHECK(whole.count() == samples.size());
  CHECK(whole.max() == samples.back());
  for (std::size_t thousandths = 1; thousandths <= 1000; ++thousandths) {
    CAPTURE(thousandths);
    const nanoseconds exact = samples[(samples.size() * thousandths / 1000) - 1];
    REQUIRE(is_close(whole.percentile(static_cast<double>(thousandths) / 1000), exact));
  }
}

TEST_CASE("a latency at either edge of a bucket is as accurate as any other") {
  for (int bit = 0; bit < 63; ++bit) {
    for (const std::int64_t offset : {-1, 0, 1}) {
      const nanoseconds exact{(std::int64_t{1} << bit) + offset};
      CAPTURE(exact.count());
      histogram latency;
      latency.record(exact);
      latency.record(nanoseconds::max());
      REQUIRE(is_close(latency.percentile(0.5), exact));
    }
  }
}

TEST_CASE("one slow call in a hundred is beyond p99, and no percentile exceeds the maximum") {
  histogram latency;
  CHECK(latency.percentile(0.5) == 0ns);
  for (int i = 0; i < 99; ++i) latency.record(1024ns);
  CHECK(latency.percentile(0.5) == 1024ns);
  latency.record(1s);
  CHECK(is_close(latency.percentile(0.99), 1024ns));
  CHECK(latency.percentile(0.999) == 1s);
}

TEST_CASE("a body of any size matches its own token, and as far as the token fits no other") {
  for (const std::size_t size : {0U, 1U, 7U, 8U, 9U, 15U, 16U, 4096U}) {
    CAPTURE(size);
    request_body body{size};
    const std::string first{body.with(1000)};
    std::set<std::string> seen;
    for (std::uint64_t token = 1000; token < 1256; ++token) seen.emplace(body.with(token));

    CHECK(first.size() == size);
    CHECK(seen.size() == (size == 0 ? 1 : 256));
    CHECK(body.is_echo(first, 1000));
    CHECK(body.is_echo(first, 1000 + (std::uint64_t{1} << 63)) == (size < 8));
    CHECK_FALSE(body.is_echo(first + '!', 1000));
  }
}

TEST_CASE("a reply that is cut short, spliced from two, or has any byte changed is no echo") {
  request_body body{40};
  const std::string own{body.with(1)};
  const std::string other{body.with(2)};
  CHECK_FALSE(body.is_echo(own.substr(0, 39), 1));
  CHECK_FALSE(body.is_echo(own.substr(0, 20) + other.substr(20), 1));
  for (std::size_t at = 0; at < own.size(); ++at) {
    std::string changed = own;
    ++changed[at];
    CHECK_FALSE(body.is_echo(changed, 1));
  }
}

TEST_CASE("merged tallies add up, and keep the first cause of each kind of error") {
  tally first;
  first.ok = 10;
  first.count(error{errc::timed_out, "early"});
  first.count(error{errc::timed_out, "later"});
  tally second;
  second.ok = 5;
  second.mismatched = 2;
  second.count(error{errc::timed_out, "elsewhere"});
  second.count(error{errc::disconnected, "gone"});

  first.merge(second);
  CHECK(first.calls() == 21);
  CHECK(first.errors.at(errc::timed_out).count == 3);
  CHECK(first.errors.at(errc::timed_out).first_cause == "early");
  CHECK(first.errors.at(errc::disconnected).first_cause == "gone");
}

measurement known_run() {
  measurement found;
  found.address = "127.0.0.1:1";
  found.driver = "io_uring";
  found.elapsed = 2s;
  found.cpu_time = 1ms;
  found.counts.ok = 3996;
  found.counts.mismatched = 1;
  found.counts.errors[errc::timed_out] = {.count = 3, .first_cause = "too slow"};
  found.counts.latency.record(250ns);
  found.counts.latency.record(2ms);
  return found;
}

// Results that users have stored must still open: a key that changes its name or meaning needs a new `format`.
TEST_CASE("the JSON of format 1 stays as it is") {
  CHECK(json_report({}, known_run()) ==
        R"({"format":1,"calls":4000,"ok":3996,"mismatched":1,"errors":{"timed_out":3,"overloaded":0,"unreachable":0,)"
        R"("disconnected":0,"cancelled":0,"too_large":0,"bad_frame":0,"rejected":0,"failed":0},)"
        R"("causes":{"timed_out":"too slow"},"elapsed_s":2.0,"rate":1998.0,)"
        R"("latency_us":{"p50":0.25,"p90":2000.0,"p99":2000.0,"p999":2000.0,"max":2000.0},"cpu_ns_per_call":250.0,)"
        R"("driver":"io_uring","settings":{"target":null,"protocol":"seq","callers":256,"channels":4,"cores":1,)"
        R"("size":12,"duration_s":5.0,"warmup_s":1.0,"timeout_s":5.0}})"
        "\n");
}

TEST_CASE("the summary has the same figures") {
  CHECK(summary_report({}, known_run()) ==
        "target   127.0.0.1:1 (its own server)\n"
        "protocol seq\n"
        "load     256 callers with bodies of 12 bytes for 5s\n"
        "client   1 core on io_uring, at most 4 channels per core\n"
        "calls    4,000: 3,996 ok, 1 mismatched, 3 errors\n"
        "         3 timed_out: too slow\n"
        "rate     1,998 calls/s\n"
        "latency  p50 250ns, p90 2ms, p99 2ms, p99.9 2ms, max 2ms\n"
        "cpu      250ns per call, server included\n");
}

TEST_CASE("text from the user or a server stays text in both reports") {
  const std::string hostile = "\x1b[2J\n\"{}\x7f\xc2\x9b\xff";
  load_settings settings;
  settings.target = hostile;
  measurement found = known_run();
  found.address = hostile;
  found.counts.errors[errc::timed_out].first_cause = hostile;
  const auto unprintable = [](char byte) { return byte < ' ' || byte > '~'; };

  const std::string json = json_report(settings, found);
  CHECK(std::ranges::count_if(json, unprintable) == 1);
  CHECK(json.find(R"("target":"\u001b[2J\n\"{}\u007f\u009b\ufffd")") != std::string::npos);
  CHECK(std::ranges::count_if(summary_report(settings, found), unprintable) == 9);
}

}  // namespace
}  // namespace ringmux::load

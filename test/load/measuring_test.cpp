// Counting calls and their latencies, without a socket.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "json_report.hpp"
#include "recorder.hpp"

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

TEST_CASE("the series has the empty seconds too, and a last sliver joins the second before it") {
  const time_point start{1h};
  recorder ends{start};
  ++ends.at(start - 1s).mismatched;
  for (const auto ended : {999ms, 2000ms, 3100ms}) {
    ++ends.at(start + ended).ok;
    ends.at(start + ended).latency.record(ended);
  }
  series seconds = ends.seconds();
  end_at(seconds, 3250ms);

  CHECK(ends.total().calls() == 4);
  REQUIRE(seconds.size() == 3);
  CHECK(seconds[0].mismatched == 1);
  CHECK(seconds[1].ok == 0);
  CHECK(seconds[2].rate() == 2 / 1.25);
  CHECK(seconds[2].max == 3100ms);
  CHECK(std::chrono::abs(seconds[2].latency().percentile(0.5) - 2s) < 64ms);
}

TEST_CASE("merged results have the percentiles of all their calls, not an average of percentiles") {
  const auto stored = [](int calls, nanoseconds latency) {
    measurement found;
    found.elapsed = 1s;
    for (int i = 0; i < calls; ++i, ++found.counts.ok) found.counts.latency.record(latency + (i * 1us));
    found.seconds = {second::of(found.counts)};
    return read_json_report(json_report({}, found)).found;
  };
  measurement both = stored(950, 1ms);
  both.merge(stored(50, 1s));
  CHECK(both.rate() == 1000);
  CHECK(both.seconds.at(0).ok == 1000);
  CHECK(is_close(both.counts.latency.percentile(0.9), 1899us));
  CHECK(is_close(both.counts.latency.percentile(0.99), 1s + 39us));
  CHECK(both.counts.latency.max() == 1s + 49us);
}

TEST_CASE("the generator is blamed only when its own lateness is much of the latency") {
  measurement found;
  found.elapsed = 1s;
  for (int i = 0; i < 100; ++i) found.lag.record(10ms);
  found.counts.latency.record(11ms);
  CHECK(found.generator_limited());
  found.counts.latency.record(1s);
  CHECK_FALSE(found.generator_limited());
}

TEST_CASE("one late timer is not blamed on the generator, but stalls that keep coming are") {
  const auto blamed = [](std::chrono::milliseconds gap, std::chrono::milliseconds stall, int stalls) {
    measurement found;
    found.elapsed = 1s;
    for (auto due = 0ms; due < 1s; due += gap) {
      const auto late = due < stalls * 100ms ? std::max(stall - (due % 100ms), 0ms) : 0ms;
      found.lag.record(late);
      found.counts.latency.record(late + 50us);
    }
    return found.generator_limited();
  };
  CHECK_FALSE(blamed(50ms, 5ms, 1));
  CHECK_FALSE(blamed(1ms, 40ms, 1));
  CHECK(blamed(50ms, 5ms, 10));
  CHECK(blamed(1ms, 40ms, 5));
}

}  // namespace
}  // namespace ringmux::load

// The parts that judge, count and report calls, without a socket.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "files.hpp"
#include "html_report.hpp"
#include "json_report.hpp"
#include "recorder.hpp"
#include "schedule.hpp"
#include "summary.hpp"
#include "sweep.hpp"
#include "usage_error.hpp"
#include "verdict.hpp"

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
    request_body body{size_mix{size}};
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
  request_body body{size_mix{40}};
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

// Results that users have stored must still open. Never change the samples: add one for each new `format`.
TEST_CASE("stored results of format 1 open whole") {
  for (const char* name : {"/format_1.json", "/format_1_sweep.json"}) {
    const std::string stored = read_file(LOAD_SAMPLES + std::string{name});
    const stored_run run = read_json_report(stored);
    CHECK(run.found.counts.ok > 0);
    constexpr std::string_view added_key = R"("warmup_ok":0,)";
    std::string written = json_report(run.settings, run.found);
    CHECK(written.erase(written.find(added_key), added_key.size()) == stored);
  }
}

TEST_CASE("a result that is damaged, or from a later format, is refused") {
  const std::string good = json_report({}, known_run());
  const auto changed = [&good](std::string_view from, std::string_view to) {
    return std::string{good}.replace(good.find(from), from.size(), to);
  };
  CHECK(read_json_report(changed("{", R"({"added later":[1],)")).found.counts.ok == 3996);
  for (const std::string& bad : {changed(":1,", ":2,"), changed("3996", "3995"), changed("[250,", "[-250,"),
                                 changed("[250,", "[1e30,"), changed("\"histogram", "\"other"), good.substr(0, 99),
                                 std::string(10'000, '[') + std::string(10'000, ']'), std::string{}}) {
    CHECK_THROWS_AS((void)read_json_report(bad), usage_error);
  }
}

TEST_CASE("the summary has the same figures") {
  CHECK(summary_report({}, known_run())
            .starts_with("target   127.0.0.1:1 (its own server)\n"
                         "protocol seq\n"
                         "load     256 callers with bodies of 12 bytes for 5s\n"
                         "client   1 core on io_uring, at most 4 channels per core\n"
                         "calls    4,000: 3,996 ok, 1 mismatched, 3 errors\n"
                         "         3 timed_out: too slow\n"
                         "rate     1,998 calls/s\n"
                         "latency  p50 250ns, p90 2ms, p99 2ms, p99.9 2ms, max 2ms\n"
                         "cpu      250ns per call, server included\n"
                         "\n"
                         "  up to  500ns             1  50.00% |########################################\n"
                         "  up to    1us             0   0.00% |\n"));
}

TEST_CASE("text from the user or a server stays text in every report") {
  const std::string hostile = "\x1b[2J\n\"{}\x7f\xc2\x9b\xff<script>";
  load_settings settings;
  settings.target = hostile;
  measurement found = known_run();
  found.address = hostile;
  found.counts.errors[errc::timed_out].first_cause = hostile;
  const auto unprintable = [](char byte) { return byte < ' ' || byte > '~'; };

  const std::string json = json_report(settings, found);
  CHECK(std::ranges::count_if(json, unprintable) == 1);
  CHECK(json.find(R"("target":"\u001b[2J\n\"{}\u007f\u009b\ufffd<script>")") != std::string::npos);
  CHECK(std::ranges::count_if(summary_report(settings, found), unprintable) ==
        std::ranges::count(summary_report({}, known_run()), '\n'));
  const std::string page = html_report(settings, found, {hostile});
  CHECK(page.find("<script") == std::string::npos);
  CHECK(page.find("&#60;script&#62;") != std::string::npos);
  CHECK(page.find('\x1b') == std::string::npos);
}

TEST_CASE("a mix gives each size its weight, and a body does not depend on those before it") {
  const size_mix sizes{{{.least = 4, .most = 4, .weight = 3}, {.least = 16, .most = 40, .weight = 1}}};
  request_body body{sizes};
  std::multiset<std::size_t> seen;
  for (std::uint64_t token = 0; token < 4000; ++token) {
    seen.insert(body.with(token).size());
    REQUIRE(request_body{sizes}.is_echo(body.with(token), token));
  }
  CHECK(static_cast<double>(seen.count(4)) == doctest::Approx(3000).epsilon(0.03));
  CHECK(std::set(seen.begin(), seen.end()).size() == 1 + 25);
  CHECK(*seen.rbegin() == 40);
}

TEST_CASE("an even schedule interleaves the cores without drift, and a random one has exponential gaps") {
  schedule even{3000, arrival::even, 1, 2, 0};
  CHECK(even.due() == 333'333ns);
  for (int i = 0; i < 15'000; ++i) even.advance();
  CHECK(even.due() == 10s + 333'333ns);

  schedule random{1000, arrival::random, 0, 1, 7};
  int longer_than_the_mean = 0;
  for (int i = 0; i < 20'000; ++i) {
    const nanoseconds before = random.due();
    random.advance();
    if (random.due() - before > 1ms) ++longer_than_the_mean;
  }
  CHECK(std::chrono::abs(random.due() - 20s) < 600ms);
  CHECK(longer_than_the_mean == doctest::Approx(20'000 * std::exp(-1)).epsilon(0.03));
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

TEST_CASE("a sweep ends within 5% below the true limit, from above or below, or gives up") {
  const auto best_under = [](double limit) {
    rate_search search{1000};
    double best = 0;
    while (const auto rate = search.next()) {
      search.record(*rate, *rate <= limit);
      if (*rate <= limit) best = *rate;
    }
    return best;
  };
  for (const double limit : {20.0, 999.0, 1000.0, 123'456.0}) CHECK(best_under(limit) * 1.05 >= limit);
  CHECK(best_under(1) == 0);
  CHECK(best_under(1e12) <= 1e9);
}

TEST_CASE("thresholds allow so many errors and so much latency, but never a wrong reply") {
  measurement found = known_run();
  const auto count = [&found](std::optional<nanoseconds> p99, std::optional<std::uint64_t> errors,
                              std::optional<double> share) { return breaches({p99, errors, share}, found).size(); };
  CHECK(count({}, {}, 1) == 1);
  found.counts.ok += std::exchange(found.counts.mismatched, 0);
  CHECK(count({}, {}, {}) == 1);
  CHECK(count({}, 2, {}) == 1);
  CHECK(count(2ms, 3, {}) == 0);
  CHECK(count(1999us, 3, {}) == 1);
  CHECK(count({}, {}, 0.00075) == 0);
  CHECK(count({}, {}, 0.0007) == 1);
}

TEST_CASE("a share of errors is of the warm-up's calls too, also in stored and merged results") {
  measurement found = known_run();
  found.counts.ok += std::exchange(found.counts.mismatched, 0);
  found.warmup_ok = found.counts.calls();
  measurement both = read_json_report(json_report({}, found)).found;
  both.merge(found);
  CHECK(breaches({{}, {}, 0.000375}, both).empty());
  CHECK(breaches({{}, {}, 0.00035}, both).size() == 1);
}

TEST_CASE("a result that was saved as UTF-16 is called that") {
  CHECK_THROWS_WITH_AS((void)read_json_report("\xff\xfe{"), "it is UTF-16; save it as UTF-8", usage_error);
}

TEST_CASE("the summary names both ends of a run that has two, and no length for one that ended in the warm-up") {
  load_settings settings;
  settings.calls = 10;
  measurement found;
  found.elapsed = 1ns;
  found.interrupted = true;
  const std::string summary = summary_report(settings, found);
  CHECK(summary.find("for 10 calls or 5s\n") != std::string::npos);
  CHECK(summary.find(" interrupted\n") != std::string::npos);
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

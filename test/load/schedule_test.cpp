// Calling at a fixed rate, and the sweep of rates.
#include "schedule.hpp"

#include <atomic>
#include <cmath>
#include <thread>

#include "program.hpp"
#include "sweep.hpp"

namespace ringmux::load::program {
namespace {

TEST_CASE("an even schedule interleaves the cores without drift, and a random one has exponential gaps") {
  schedule even{3000, arrival::even, 1, 2, 0};
  CHECK(even.due() == 333'333ns);
  for (int i = 0; i < 15'000; ++i) even.advance();
  CHECK(even.due() == 10s + 333'333ns);

  schedule random{1000, arrival::random, 0, 1, 7};
  int longer_than_the_mean = 0;
  for (int i = 0; i < 20'000; ++i) {
    const auto before = random.due();
    random.advance();
    if (random.due() - before > 1ms) ++longer_than_the_mean;
  }
  CHECK(std::chrono::abs(random.due() - 20s) < 600ms);
  CHECK(longer_than_the_mean == doctest::Approx(20'000 * std::exp(-1)).epsilon(0.03));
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

TEST_CASE("at a fixed rate, a stall of a fifth of the run shows in p90 and p99") {
  std::atomic<int> seen = 0;
  runtime one_core{{.cores = 1}};
  const auto staller = serve<seq>(one_core, any_port, [&](bytes request) {
    if (++seen == 100) std::this_thread::sleep_for(200ms);
    return request;
  });
  // A machine that is too busy makes the run longer, but cannot hide the stall.
  const json report = report_of_calls("500", {staller.address(), "--rate", "500", "--callers", "1"}, 0);
  CHECK(count_at(report, "ok") == 500);
  CHECK(figure_at(report, "elapsed_s") > 0.99);
  CHECK(figure_at(report.at("latency_us"), "p99") > 180'000);
  CHECK(figure_at(report.at("latency_us"), "p90") > 90'000);
}

TEST_CASE("a server that is slow but keeps up has the rate that was asked for") {
  const tool_server slow{{"--delay", "1s"}};
  const json report = report_of({slow.address, "--rate=20", "--warmup=100ms", "--duration=200ms", "--cores=1"}, 0);
  CHECK(count_at(report, "ok") == 4);
  CHECK(count_at(report, "warmup_ok") == 2);
  CHECK(figure_at(report, "rate") <= 20);
  CHECK(figure_at(report, "rate") > 4);  // the wait for the first reply would make it 3.5
}

TEST_CASE("a count of calls on a schedule does not exceed its rate") {
  for (const char* cores : {"1", "2"})
    CHECK(figure_at(report_of_calls("3", {"--rate=20", "--cores", cores}, 0), "rate") <= 20);
}

TEST_CASE("a schedule goes on when no reply comes, and --max-errors decides the status") {
  const tool_server silent{{"--drop", "100%"}};
  const std::vector<std::string> arguments{silent.address, "--json",          "--rate=1k",        "--arrival=random",
                                           "--calls=50",   "--timeout=100ms", "--max-errors=100%"};
  const ended_process tool = run_tool(arguments);
  CHECK(tool.status == 0);
  CHECK(count_at(json::parse(tool.out).at("errors"), "timed_out") == 50);
}

TEST_CASE("a rate that no generator reaches ends on time, and is blamed on the generator") {
  const ended_process tool = run_tool({"--rate=1G", "--warmup=0", "--duration=10ms", "--timeout=20s", "--quiet"});
  CHECK_MESSAGE(contains(tool.out, "the generator, not the server, was the limit"), tool.out, tool.err);
}

TEST_CASE("a sweep halves the rate in search of one that passes, and fails if none does") {
  const tool_server slow{{"--delay", "5ms"}};
  const ended_process tool =
      run_tool({slow.address, "--sweep", "--max-p99=1ms", "--warmup=0", "--duration=10ms", "--json"});
  const json sweep = json::parse(tool.out).at("sweep");
  CHECK(tool.status == 1);
  CHECK(contains(tool.err, "no rate of the sweep passed"));
  CHECK(sweep.at("best_rate").is_null());
  CHECK(sweep.at("steps").size() == 7);
}

TEST_CASE("a sweep finds the rate above which a server fails") {
  runtime cores;
  // Each step has a connection of its own, so in steps of 10 ms this is a limit of 1,500 calls a second.
  const auto limited = serve<seq>(cores, any_port, [](bytes request, const peer& client) -> std::optional<bytes> {
    if (++client.state<int>() <= 15) return request;
    client.close();
    return std::nullopt;
  });
  const json report =
      report_of({limited.address(), "--sweep", "--max-p99=20s", "--duration=10ms", "--cores=1", "--channels=1"}, 0);
  CHECK(figure_at(report.at("sweep"), "best_rate") <= 1500);
  CHECK(figure_at(report.at("sweep"), "best_rate") * 1.05 >= 1500);
  CHECK(count_at(report, "ok") == 15);
}

}  // namespace
}  // namespace ringmux::load::program

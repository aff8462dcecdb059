// What the program counts and measures when its callers call one after another.
#include <algorithm>
#include <atomic>
#include <mutex>
#include <set>

#include "program.hpp"
#include "support/process_usage.hpp"
#include "support/raw_socket.hpp"

namespace ringmux::load::program {
namespace {

TEST_CASE("against its own server every call is right, whether or not there is a core to spare") {
  for (const char* cores : {"1", "all"}) {
    const json report = report_of({"--cores", cores}, 0);
    const json& latency = report.at("latency_us");
    CHECK(count_at(report, "ok") >= 256);
    CHECK(figure_at(report, "rate") * figure_at(report, "elapsed_s") == doctest::Approx(figure_at(report, "ok")));
    CHECK(figure_at(report, "cpu_ns_per_call") > 0);
    CHECK(figure_at(latency, "p50") > 0);
    CHECK(figure_at(latency, "p50") <= figure_at(latency, "max"));
    CHECK_FALSE(report.at("driver").get<std::string>().empty());
  }
}

TEST_CASE("any size works, from nothing to more than the library's default frame limit") {
  for (const char* size : {"0", "3", "64KiB", "65MiB"}) {
    CHECK(count_at(report_of({"--size", size, "--duration", "1ms"}, 0), "ok") > 0);
  }
}

TEST_CASE("the server sees exactly the calls that are reported, each with a token of its own") {
  std::mutex guard;
  std::multiset<std::string> seen;
  runtime cores;
  const auto recorder = serve<seq>(cores, any_port, [&](bytes request) {
    const std::scoped_lock lock{guard};
    seen.emplace(request.view());
    return request;
  });
  const json report = report_of({recorder.address(), "--callers", "7", "--cores", "all"}, 0);

  const std::scoped_lock lock{guard};
  CHECK(seen.size() == count_at(report, "calls"));
  CHECK((std::ranges::adjacent_find(seen) == seen.end()));
}

TEST_CASE("right replies in the warm-up are not counted") {
  std::atomic<std::uint64_t> seen = 0;
  runtime cores;
  const auto counter = serve<seq>(cores, any_port, [&](bytes request) {
    ++seen;
    return request;
  });
  const json report = report_of({counter.address(), "--callers", "1", "--warmup", "500ms", "--duration", "1ms"}, 0);
  CHECK(count_at(report, "calls") < seen.load());
}

TEST_CASE("CPU time runs from the end of the warm-up, not from the start or from the first reply") {
  const auto cpu_seconds = [](const json& report) {
    return figure_at(report, "cpu_ns_per_call") * figure_at(report, "calls") / 1e9;
  };
  // There are two threads, the callers' and the server's, and neither can use more time than passes.
  const auto start = std::chrono::steady_clock::now();
  const json warm = report_of({"--callers", "1", "--warmup", "500ms", "--duration", "1ms"}, 0);
  const std::chrono::duration<double> after_warmup = std::chrono::steady_clock::now() - start - 500ms;
  CHECK(cpu_seconds(warm) < 2 * after_warmup.count());

  // One call, which has to copy its body at least four times: no memory takes under a millisecond for each.
  CHECK(cpu_seconds(report_of({"--callers", "1", "--size", "32MiB", "--duration", "1ns"}, 0)) > 0.004);
}

TEST_CASE("a run that ends in its warm-up is charged no CPU time") {
  const raw_server down(raw_server::start::refusing);
  CHECK(figure_at(report_of({down.address(), "--warmup", "20s"}, 1), "cpu_ns_per_call") == 0);
}

TEST_CASE("a server that swaps two callers' bodies once is caught, even in the warm-up") {
  std::vector<bytes> first_two;
  runtime one_core{{.cores = 1}};
  const auto swapper = serve<seq>(one_core, any_port, [&](bytes request) -> task<bytes> {
    const std::size_t place = first_two.size();
    if (place == 2) co_return request;
    first_two.push_back(request);
    while (first_two.size() < 2) co_await sleep(1ms);
    co_return first_two[1 - place];
  });
  const json report = report_of({swapper.address(), "--callers", "8", "--warmup", "100ms"}, 1);
  CHECK(count_at(report, "mismatched") == 2);
  CHECK(count_at(report, "ok") == count_at(report, "calls") - 2);
}

TEST_CASE("calls that outlast the run are waited for, and their timeouts show in the latency") {
  runtime cores;
  const auto stalled = serve<seq>(cores, any_port, [](bytes request) -> task<bytes> {
    co_await sleep(1h);
    co_return request;
  });
  const json report = report_of({stalled.address(), "--callers", "5", "--duration", "1ms", "--timeout", "100ms"}, 1);
  CHECK(count_at(report, "calls") == 5);
  CHECK(count_at(report.at("errors"), "timed_out") == 5);
  CHECK(figure_at(report, "rate") == 0);
  CHECK(figure_at(report.at("latency_us"), "p50") > 99'000);
  CHECK(contains(report.at("causes").at("timed_out").get<std::string>(), "100ms"));
}

TEST_CASE("the callers run on the driver that was asked for") {
  CHECK(report_of({"--driver", "epoll"}, 0).at("driver").get<std::string>() == "epoll");
}

TEST_CASE("a server that dies during the run does not end it early, and its errors are counted") {
  std::atomic<int> seen = 0;
  runtime cores;
  std::optional doomed = serve<seq>(cores, any_port, [&](bytes request) {
    // With one caller, the second request shows that the first reply arrived.
    ++seen;
    seen.notify_one();
    return request;
  });
  const auto start = std::chrono::steady_clock::now();
  child_process tool{{RINGMUX_LOAD_PATH, doomed->address(), "--callers=1", "--warmup=0", "--duration=1s", "--json"}};
  seen.wait(0);
  seen.wait(1);
  doomed.reset();

  const ended_process ended = tool.wait();
  CHECK(ended.status == 1);
  CHECK(std::chrono::steady_clock::now() - start >= 1s);
  const json report = json::parse(ended.out);
  CHECK(count_at(report, "ok") > 0);
  CHECK(count_at(report.at("errors"), "unreachable") > 0);
}

TEST_CASE("memory does not grow with the number of calls" * doctest::skip(is_sanitized)) {
  std::atomic<pid_t> process = 0;
  std::atomic<int> seen = 0;
  std::atomic<std::int64_t> growth = 0;
  // The kernel's figure for a child that has ended includes what its parent held, so this asks a live one.
  const auto private_memory = [&] { return static_cast<std::int64_t>(kibibytes_of(process, "RssAnon")); };
  runtime one_core{{.cores = 1}};
  const auto watcher = serve<seq>(one_core, any_port, [&](bytes request) {
    process.wait(0);
    const int number = ++seen;
    if (number == 50'000) growth -= private_memory();
    if (number == 300'000) growth += private_memory();
    return request;
  });
  child_process tool{
      {RINGMUX_LOAD_PATH, watcher.address(), "--calls=300k", "--cores=1", "--channels=1", "--timeout=20s", "--quiet"}};
  process = tool.id();
  process.notify_all();
  REQUIRE(tool.wait().status == 0);
  CHECK(growth.load() < 1500);  // eight bytes for each call would be 1,953 KiB
}

TEST_CASE("a count of calls is exact, with mixed sizes and on any number of cores, and the series adds up to it") {
  const json report = report_of_calls("1001", {"--size", "0-64:9,20k:1", "--cores", "all"}, 0);
  std::uint64_t in_series = 0;
  std::uint64_t in_histogram = 0;
  for (const json& each : report.at("series")) in_series += count_at(each, "ok");
  for (const json& bin : report.at("histogram")) in_histogram += bin.at(1).get<std::uint64_t>();
  CHECK(count_at(report, "ok") == 1001);
  CHECK(in_series == 1001);
  CHECK(in_histogram == 1001);
}

}  // namespace
}  // namespace ringmux::load::program

// The real executable against real servers on loopback.
#include <arpa/inet.h>
#include <doctest/doctest.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <mutex>
#include <nlohmann/json.hpp>
#include <ringmux/protocols/dns.hpp>
#include <ringmux/protocols/memcached.hpp>
#include <ringmux/protocols/redis.hpp>
#include <ringmux/protocols/thrift.hpp>
#include <ringmux/ringmux.hpp>
#include <set>
#include <thread>

#include "child_process.hpp"
#include "files.hpp"
#include "support/raw_socket.hpp"

namespace ringmux::load {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;

constexpr const char* any_port = "127.0.0.1:0";

ended_process run_tool(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), RINGMUX_LOAD_PATH);
  return child_process{std::move(arguments)}.wait();
}

std::uint64_t count_at(const json& object, const char* key) { return object.at(key).get<std::uint64_t>(); }

double figure_at(const json& object, const char* key) { return object.at(key).get<double>(); }

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

/// A short run, unless `arguments` says otherwise. Checks what must hold for every report.
json report_of(std::vector<std::string> arguments, int status) {
  arguments.insert(arguments.begin(), {"--json", "--warmup", "0", "--duration", "100ms", "--timeout", "20s"});
  const ended_process tool = run_tool(std::move(arguments));
  INFO(tool.out, tool.err);
  REQUIRE(tool.status == status);
  json report = json::parse(tool.out);
  std::uint64_t ended = count_at(report, "ok") + count_at(report, "mismatched");
  for (const json& count : report.at("errors")) ended += count.get<std::uint64_t>();
  CHECK(count_at(report, "calls") == ended);
  CHECK(ended > 0);
  CHECK((status == 0) == (count_at(report, "ok") == ended));
  return report;
}

void check_complaint(std::vector<std::string> arguments, int status, std::string_view cause) {
  const ended_process tool = run_tool(std::move(arguments));
  INFO(tool.err);
  CHECK(tool.status == status);
  CHECK(tool.out.empty());
  CHECK(tool.err.starts_with("ringmux-load: "));
  CHECK(tool.err.find('\n') == tool.err.size() - 1);
  CHECK(contains(tool.err, cause));
}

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

TEST_CASE("a well-formed reply with the wrong contents is a mismatch in the other protocols too") {
  runtime cores;
  const auto mismatches = [](const server& liar, const char* protocol) {
    return count_at(report_of({liar.address(), "--protocol", protocol, "--callers", "4"}, 1), "mismatched");
  };
  const auto shout = thrift::service().on<thrift::method<"echo", std::string(std::string)>>(
      [](const std::string& text) { return text + "!"; });
  CHECK(mismatches(serve<thrift::binary>(cores, any_port, shout), "thrift") > 0);
  CHECK(mismatches(serve<redis>(cores, any_port, [](const bytes&) { return "+OK\r\n"; }), "redis") > 0);
  CHECK(mismatches(serve<dns>(cores, any_port, [](const bytes&) { return bytes(std::string(40, '\x80')); }), "dns") >
        0);
  const auto forgetful = [](const bytes& request) {
    std::string reply(28, '\0');  // a header, and the flags of an empty item
    reply[0] = '\x81';
    reply[1] = request.view()[1];
    reply[4] = 4;
    return reply;
  };
  // Only a caller's second call reads.
  const server cache = serve<memcached>(cores, any_port, forgetful);
  CHECK(count_at(
            report_of(
                {cache.address(), "--protocol", "memcached", "--callers", "1", "--calls", "2", "--duration", "20s"}, 1),
            "mismatched") > 0);
}

TEST_CASE("without --json it prints a summary and nothing else") {
  const ended_process tool = run_tool({"--warmup", "10 ms", "--duration", "0.05S", "--quiet", "--callers", "1k"});
  CHECK(tool.status == 0);
  CHECK(tool.err.empty());
  CHECK(contains(tool.out, "1,000 callers"));
  CHECK(contains(tool.out, " ok, 0 mismatched, 0 errors\n"));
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
  runtime cores;
  const std::string vacated = serve<seq>(cores, any_port, [](bytes request) { return request; }).address();
  CHECK(figure_at(report_of({vacated, "--warmup", "20s"}, 1), "cpu_ns_per_call") == 0);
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

TEST_CASE("serve prints its address, echoes, refuses a port in use, and ends cleanly on a signal") {
  for (const int signal : {SIGINT, SIGTERM}) {
    child_process echo{{RINGMUX_LOAD_PATH, "serve", any_port}};
    const std::string address = echo.read_line();
    CHECK(report_of({address}, 0).at("settings").at("target").get<std::string>() == address);
    check_complaint({"serve", address}, 2, "in use");

    echo.send_signal(signal);
    const ended_process ended = echo.wait();
    CHECK(ended.status == 0);
    CHECK(ended.out.empty());
  }
}

TEST_CASE("after a signal, serve still sends the reply to a request that it has read") {
  child_process echo{{RINGMUX_LOAD_PATH, "serve", any_port}};
  const std::string address = echo.read_line();
  auto link = support::raw_socket::connect(address);

  // More than the kernel's buffers hold, so most of the reply is still in the server when the signal comes.
  std::string request(4 + (std::size_t{32} << 20), '\0');
  request[0] = 2;
  link.write(request);
  CHECK(link.has_input(20s));
  echo.send_signal(SIGTERM);
  CHECK((link.read(request.size()) == request));
  link.close();
  CHECK(echo.wait().status == 0);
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

TEST_CASE("an unreachable target gets one line, without waiting out the run") {
  runtime cores;
  const std::string vacated = serve<seq>(cores, any_port, [](bytes request) { return request; }).address();

  const auto start = std::chrono::steady_clock::now();
  check_complaint({vacated, "--duration", "20s"}, 1, vacated);
  const json report = report_of({vacated, "--callers", "3", "--duration", "20s"}, 1);
  CHECK(count_at(report.at("errors"), "unreachable") == 3);
  CHECK(std::chrono::steady_clock::now() - start < 15s);
}

TEST_CASE("wrong usage gets one line and status 2, whatever was typed") {
  check_complaint({"--calers", "4"}, 2, "--calers");
  check_complaint({"--duration", "5 parsecs", "--json"}, 2, "parsecs");
  check_complaint({"--size", "\x1b[2J\n"}, 2, R"('\x1b[2J\n')");
  check_complaint({"127.0.0.1"}, 2, "HOST:PORT");
  check_complaint({"127.0.0.1:65536"}, 2, "port");
  check_complaint({""}, 2, "address");
  check_complaint({"serve"}, 2, "ADDRESS");
}

TEST_CASE("a result that cannot be written is not a success") {
  const ended_process tool =
      child_process{{"/bin/sh", "-c", R"("$0" --warmup 0 --duration 1ms >/dev/full)", RINGMUX_LOAD_PATH}}.wait();
  CHECK(tool.status == 2);
  CHECK(contains(tool.err, "cannot write to stdout"));
}

TEST_CASE("--help goes to stdout, and shows both ways to run it") {
  const ended_process tool = run_tool({"--help"});
  CHECK(tool.status == 0);
  CHECK(contains(tool.out, "--callers"));
  CHECK(contains(tool.out, "ringmux-load serve "));
}

TEST_CASE("--version names the project's version") {
  for (const ended_process& tool : {run_tool({"--version"}), run_tool({"serve", "--version"})}) {
    CHECK(tool.status == 0);
    CHECK(tool.out == "ringmux-load " PROJECT_VERSION "\n");
  }
}

/// `serve`, with some options.
struct tool_server {
  explicit tool_server(std::vector<std::string> options) : process{with_command(std::move(options))} {}

  static std::vector<std::string> with_command(std::vector<std::string> words) {
    words.insert(words.begin(), {RINGMUX_LOAD_PATH, "serve", any_port});
    return words;
  }

  child_process process;
  std::string address = process.read_line();
};

/// A path that is free, and is freed again.
struct scratch_file {
  explicit scratch_file(const char* name)
      : path{std::filesystem::temp_directory_path() / fmt::format("ringmux-load-{}-{}", getpid(), name)} {}
  scratch_file(const scratch_file&) = delete;
  scratch_file& operator=(const scratch_file&) = delete;
  ~scratch_file() { unlink(path.c_str()); }

  std::string path;
};

json report_of_calls(const char* count, std::vector<std::string> arguments, int status) {
  arguments.insert(arguments.end(), {"--calls", count, "--duration", "1min"});
  return report_of(std::move(arguments), status);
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

// A sanitizer holds on to what was freed.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define LOAD_TEST_SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define LOAD_TEST_SANITIZED
#endif
#endif

#ifndef LOAD_TEST_SANITIZED
/// In KiB. The kernel's figure for a child that has ended includes what its parent held, so this asks a live one.
std::int64_t private_memory_of(pid_t process) {
  constexpr std::string_view key = "RssAnon:";
  const std::string status = read_file(fmt::format("/proc/{}/status", process));
  return std::stoll(status.substr(status.find(key) + key.size()));
}

TEST_CASE("memory does not grow with the number of calls") {
  std::atomic<pid_t> process = 0;
  std::atomic<int> seen = 0;
  std::atomic<std::int64_t> growth = 0;
  runtime one_core{{.cores = 1}};
  const auto watcher = serve<seq>(one_core, any_port, [&](bytes request) {
    process.wait(0);
    const int number = ++seen;
    if (number == 50'000) growth -= private_memory_of(process);
    if (number == 300'000) growth += private_memory_of(process);
    return request;
  });
  child_process tool{
      {RINGMUX_LOAD_PATH, watcher.address(), "--calls=300k", "--cores=1", "--channels=1", "--timeout=20s", "--quiet"}};
  process = tool.id();
  process.notify_all();
  REQUIRE(tool.wait().status == 0);
  CHECK(growth.load() < 1500);  // eight bytes for each call would be 1,953
}
#endif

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

TEST_CASE("frames from hex or from a file drive a protocol that the tool does not know, and replies are checked") {
  const tool_server echo{{"--length-field", "4:2"}};
  const auto mismatches = [&](std::vector<std::string> arguments, int status) {
    arguments.insert(arguments.end(), {echo.address, "--length-field", "4:2"});
    return count_at(report_of_calls("300", std::move(arguments), status), "mismatched");
  };
  const std::string samples = LOAD_SAMPLES "/modbus.hex";
  const std::string frame = "0000 0000 0000 0102 0304";
  CHECK(mismatches({"--hex-file", samples, "--id-field=0:2", "--token-field=2:2", "--expect=echo"}, 0) == 0);
  CHECK(mismatches({"--hex-file", samples, "--cores=1", "--expect=???? 0000 0006 01 03 000a"}, 1) == 150);
  CHECK(mismatches({"--hex", frame, "--id-field=0:1"}, 0) == 0);
  CHECK(mismatches({"--hex", frame, "--id-field=0:4,le", "--token-field=6:4,reply=7"}, 1) == 300);
}

struct adder {
  static constexpr length_field length{.offset = 0, .width = 2};
  static constexpr id_field id{.offset = 2, .width = 2};
  static constexpr std::size_t body_offset = 4;
};

struct number {
  std::uint64_t value;

  void write(writer& out) const { out.write(value); }
  static number read(reader& in) { return {in.read<std::uint64_t>()}; }
};

TEST_CASE("the example builds the whole tool around a typed protocol, and checks its replies") {
  runtime cores;
  const auto faulty = serve<adder>(cores, any_port, [](number asked) { return number{asked.value | 1}; });
  const ended_process tool =
      child_process{{ADDER_LOAD_PATH, faulty.address(), "--calls=100", "--cores=1", "--timeout=20s"}}.wait();
  CHECK(tool.status == 1);
  CHECK(contains(tool.out, "protocol adder"));
  CHECK(contains(tool.out, "100: 50 ok, 50 mismatched, 0 errors"));
}

TEST_CASE("the library's own client gets every reply right from a server that delays, reorders, repeats and splits") {
  const tool_server bad{{"--delay=0ms-2ms", "--reorder=20%", "--duplicate=20%", "--split=20%"}};
  CHECK(count_at(report_of_calls("300", {bad.address, "--size", "8-200"}, 0), "ok") == 300);
}

/// The ids of the replies to 40 requests, in the order in which they came.
std::vector<std::uint32_t> replies_from(std::vector<std::string> faults) {
  const tool_server bad{std::move(faults)};
  const auto link = support::raw_socket::connect(bad.address);
  std::string requests;
  for (std::uint32_t id = 1; id <= 40; ++id) requests += support::seq_frame{id, ""}.encoded();
  link.write(requests);
  link.end_output();
  const std::string replies = link.read_to_end();
  constexpr std::size_t header_bytes = 8;
  std::vector<std::uint32_t> ids;
  for (std::size_t at = header_bytes - 1; at < replies.size(); at += header_bytes)
    ids.push_back(static_cast<unsigned char>(replies[at]));
  return ids;
}

TEST_CASE("each fault of serve does what it says, and a seed repeats it") {
  const auto dropped = replies_from({"--drop=50%", "--seed=5"});
  CHECK((dropped.size() > 5 && dropped.size() < 35));
  CHECK((dropped == replies_from({"--drop=50%", "--seed=5"})));
  CHECK((dropped != replies_from({"--drop=50%", "--seed=6"})));
  CHECK(replies_from({"--duplicate=100%"}).size() == 80);
  CHECK(replies_from({"--reset=100%"}).empty());

  const auto reordered = replies_from({"--reorder=50%"});
  CHECK(reordered.size() == 40);
  CHECK_FALSE(std::ranges::is_sorted(reordered));
  const auto start = std::chrono::steady_clock::now();
  const auto in_order = replies_from({"--delay=1ms-9ms", "--split=100%"});
  CHECK(std::chrono::steady_clock::now() - start > 40ms);
  CHECK(in_order.size() == 40);
  CHECK(std::ranges::is_sorted(in_order));
}

TEST_CASE("serve --reset sends a reset, not an orderly close") {
  for (const char* driver : {"--driver=auto", "--driver=epoll"}) {
    const tool_server bad{{"--reset=100%", driver}};
    const json report = report_of_calls("1", {bad.address}, 1);
    CHECK(contains(report.at("causes").at("disconnected").get<std::string>(), "reset by peer"));
  }
}

TEST_CASE("Ctrl-C ends a run and still reports, without waiting long for a server that has stalled") {
  const support::raw_server stalled;
  const scratch_file result{"interrupted.json"};
  const char* const command = R"(exec "$0" "$1" --callers=1 --warmup=0 --duration=1h --timeout=1h --json 2>&1 >"$2")";
  child_process tool{{"/bin/sh", "-c", command, RINGMUX_LOAD_PATH, stalled.address(), result.path}};
  const support::raw_socket link = stalled.accept();
  link.echo();
  (void)link.read_frame();
  const std::string progress = tool.read_line();
  tool.send_signal(SIGINT);

  CHECK(tool.wait().status == 1);
  const json report = json::parse(read_file(result.path));
  CHECK(report.at("interrupted").get<bool>());
  CHECK(count_at(report, "ok") == 1);
  CHECK(count_at(report.at("errors"), "cancelled") == 1);
  CHECK(contains(progress, " calls/s  p50 "));
  CHECK(progress.find_first_of("\r\x1b") == std::string::npos);
}

TEST_CASE("over TLS it calls a server that --tls-ca vouches for, and says why it refuses any other" *
          doctest::skip(std::string_view{OPENSSL_PATH}.empty())) {
  const scratch_file certificate{"server.pem"};
  const scratch_file key{"server.key"};
  const char* const command = R"("$0" req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test )"
                              R"(-addext subjectAltName=IP:127.0.0.1 -out "$1" -keyout "$2")";
  REQUIRE(child_process{{"/bin/sh", "-c", command, OPENSSL_PATH, certificate.path, key.path}}.wait().status == 0);
  const tool_server secure{{"--tls-cert", certificate.path, "--tls-key", key.path}};
  const std::string target = "tls://" + secure.address;

  CHECK(count_at(report_of_calls("500", {target, "--tls-ca", certificate.path}, 0), "ok") == 500);
  check_complaint({target, "--quiet"}, 1, "certificate");
  check_complaint({target, "--tls-ca", key.path}, 2, key.path);
}

TEST_CASE("stored results merge into one report and one page, and thresholds apply to the whole") {
  const std::string sample = LOAD_SAMPLES "/format_1.json";
  const json one = json::parse(read_file(sample));
  const scratch_file page{"merged.html"};
  const scratch_file twin{"twin.json"};
  write_file(twin.path, read_file(sample));
  const ended_process tool =
      run_tool({"merge", sample, twin.path, "--json", "--max-errors=100%", "--report", page.path});
  const json both = json::parse(tool.out);
  CHECK(tool.status == 0);
  CHECK(count_at(both, "calls") == 2 * count_at(one, "calls"));
  CHECK((both.at("latency_us") == one.at("latency_us")));
  CHECK(contains(read_file(page.path), "Latency by percentile"));
  CHECK(run_tool({"merge", sample, "--max-errors=100%", "--max-p99=1us"}).status == 1);

  check_complaint({"merge", sample, LOAD_SAMPLES "/format_1_sweep.json"}, 2, "a sweep merges with nothing else");
  check_complaint({"merge", page.path}, 2, "not a result of --json");
  check_complaint({"--duration=1h", "--report", page.path + "/inside.html"}, 2, "cannot write");
}

}  // namespace
}  // namespace ringmux::load

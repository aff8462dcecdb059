// The program as a command: what it prints, its exit status, signals, and the files that it is given.
#include <csignal>

#include "files.hpp"
#include "program.hpp"
#include "support/raw_socket.hpp"
#include "support/scratch_directory.hpp"

namespace ringmux::load::program {
namespace {

TEST_CASE("without --json it prints a summary and nothing else") {
  const ended_process tool = run_tool({"--warmup", "10 ms", "--duration", "0.05S", "--quiet", "--callers", "1k"});
  CHECK(tool.status == 0);
  CHECK(tool.err.empty());
  CHECK(contains(tool.out, "1,000 callers"));
  CHECK(contains(tool.out, " ok, 0 mismatched, 0 errors\n"));
}

TEST_CASE("an unreachable target gets one line, without waiting out the run") {
  const raw_server down(raw_server::start::refusing);

  const auto start = std::chrono::steady_clock::now();
  check_complaint({down.address(), "--duration", "20s"}, 1, down.address());
  const json report = report_of({down.address(), "--callers", "3", "--duration", "20s"}, 1);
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

TEST_CASE("Ctrl-C ends a run and still reports, without waiting long for a server that has stalled") {
  const raw_server stalled;
  const scratch_directory directory;
  const std::string result = directory.file("interrupted.json");
  const char* const command = R"(exec "$0" "$1" --callers=1 --warmup=0 --duration=1h --timeout=1h --json 2>&1 >"$2")";
  child_process tool{{"/bin/sh", "-c", command, RINGMUX_LOAD_PATH, stalled.address(), result}};
  const raw_socket link = stalled.accept();
  link.echo();
  (void)link.read_frame();
  const std::string progress = tool.read_line();
  tool.signal(SIGINT);

  CHECK(tool.wait().status == 1);
  const json report = json::parse(read_file(result));
  CHECK(report.at("interrupted").get<bool>());
  CHECK(count_at(report, "ok") == 1);
  CHECK(count_at(report.at("errors"), "cancelled") == 1);
  CHECK(contains(progress, " calls/s  p50 "));
  CHECK(progress.find_first_of("\r\x1b") == std::string::npos);
}

TEST_CASE("over TLS it calls a server that --tls-ca vouches for, and says why it refuses any other" *
          doctest::skip(std::string_view{OPENSSL_PATH}.empty())) {
  const scratch_directory directory;
  const std::string certificate = directory.file("server.pem");
  const std::string key = directory.file("server.key");
  const char* const command = R"("$0" req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test )"
                              R"(-addext subjectAltName=IP:127.0.0.1 -out "$1" -keyout "$2")";
  REQUIRE(child_process{{"/bin/sh", "-c", command, OPENSSL_PATH, certificate, key}}.wait().status == 0);
  const tool_server secure{{"--tls-cert", certificate, "--tls-key", key}};
  const std::string target = "tls://" + secure.address;

  CHECK(count_at(report_of_calls("500", {target, "--tls-ca", certificate}, 0), "ok") == 500);
  check_complaint({target, "--quiet"}, 1, "certificate");
  check_complaint({target, "--tls-ca", key}, 2, key);
}

TEST_CASE("stored results merge into one report and one page, and thresholds apply to the whole") {
  const std::string sample = LOAD_SAMPLES "/format_1.json";
  const json one = json::parse(read_file(sample));
  const scratch_directory directory;
  const std::string page = directory.file("merged.html");
  const std::string twin = directory.file("twin.json");
  write_file(twin, read_file(sample));
  const ended_process tool = run_tool({"merge", sample, twin, "--json", "--max-errors=100%", "--report", page});
  const json both = json::parse(tool.out);
  CHECK(tool.status == 0);
  CHECK(count_at(both, "calls") == 2 * count_at(one, "calls"));
  CHECK((both.at("latency_us") == one.at("latency_us")));
  CHECK(contains(read_file(page), "Latency by percentile"));
  CHECK(run_tool({"merge", sample, "--max-errors=100%", "--max-p99=1us"}).status == 1);

  check_complaint({"merge", sample, LOAD_SAMPLES "/format_1_sweep.json"}, 2, "a sweep merges with nothing else");
  check_complaint({"merge", page}, 2, "not a result of --json");
  check_complaint({"--duration=1h", "--report", page + "/inside.html"}, 2, "cannot write");
}

}  // namespace
}  // namespace ringmux::load::program

// Runs the real executable, against real servers on loopback.
#pragma once

#include <nlohmann/json.hpp>

#include "support/child_process.hpp"
#include "support/observe.hpp"

namespace ringmux::load::program {

using namespace support;
using nlohmann::json;

inline ended_process run_tool(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), RINGMUX_LOAD_PATH);
  return child_process{std::move(arguments)}.wait();
}

inline std::uint64_t count_at(const json& object, const char* key) { return object.at(key).get<std::uint64_t>(); }

inline double figure_at(const json& object, const char* key) { return object.at(key).get<double>(); }

/// A short run, unless `arguments` says otherwise. Checks what must hold for every report.
inline json report_of(std::vector<std::string> arguments, int status) {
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

inline void check_complaint(std::vector<std::string> arguments, int status, std::string_view cause) {
  const ended_process tool = run_tool(std::move(arguments));
  INFO(tool.err);
  CHECK(tool.status == status);
  CHECK(tool.out.empty());
  CHECK(tool.err.starts_with("ringmux-load: "));
  CHECK(tool.err.find('\n') == tool.err.size() - 1);
  CHECK(contains(tool.err, cause));
}

/// `serve`, with some options.
struct tool_server {
  explicit tool_server(std::vector<std::string> options = {}) : process{with_command(std::move(options))} {}

  static std::vector<std::string> with_command(std::vector<std::string> words) {
    words.insert(words.begin(), {RINGMUX_LOAD_PATH, "serve", any_port});
    return words;
  }

  child_process process;
  std::string address = process.read_line();
};

inline json report_of_calls(const char* count, std::vector<std::string> arguments, int status) {
  arguments.insert(arguments.end(), {"--calls", count, "--duration", "1min"});
  return report_of(std::move(arguments), status);
}

}  // namespace ringmux::load::program

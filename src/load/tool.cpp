#include <unistd.h>

#include <exception>
#include <ringmux/load.hpp>

#include "command_line.hpp"
#include "echo_server.hpp"
#include "files.hpp"
#include "generator.hpp"
#include "html_report.hpp"
#include "json_report.hpp"
#include "merge.hpp"
#include "output.hpp"
#include "summary.hpp"
#include "verdict.hpp"

namespace ringmux::load {
namespace {

constexpr int status_passed = 0;
constexpr int status_failed = 1;
constexpr int status_no_result = 2;

machine this_machine() {
  const auto pages = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES));
  return {.cores = available_cores(), .memory = pages * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE))};
}

int report(const load_settings& settings, const measurement& found, const thresholds& limits,
           const output_settings& output) {
  if (output.json) {
    print_result(json_report(settings, found));
    if (found.generator_limited()) complain(describe_limit(found));
  } else if (!found.never_reached()) {
    print_result(summary_report(settings, found));
  }
  const std::vector<std::string> causes = breaches(limits, found);
  for (const std::string& cause : causes) complain(cause);
  if (output.page) write_file(*output.page, html_report(settings, found, causes));
  return causes.empty() ? status_passed : status_failed;
}

int carry_out(load_settings settings) {
  if (settings.output.page) check_writable(*settings.output.page);
  const measurement found = generate_load(settings);
  if (settings.sweep) settings.rate = found.asked_rate;
  return report(settings, found, settings.limits, settings.output);
}

int carry_out(const merge_settings& settings) {
  const stored_run whole = merge_files(settings.files);
  return report(whole.settings, whole.found, settings.limits, settings.output);
}

int carry_out(const serve_settings& settings) {
  serve_until_interrupted(settings);
  return status_passed;
}

int carry_out(const help_text& help) {
  print_result(help.text);
  return status_passed;
}

}  // namespace

int run_tool(int argc, char** argv, const std::vector<named_workload>& workloads) {
  try {
    const command asked = parse_command_line({argv + 1, argv + argc}, this_machine(), workloads);
    return std::visit([](const auto& what) { return carry_out(what); }, asked);
  } catch (const std::exception& failure) {
    complain(failure.what());
    return status_no_result;
  }
}

}  // namespace ringmux::load

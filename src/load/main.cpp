// ringmux-load: see docs/load.md.
#include <unistd.h>

#include <exception>

#include "command_line.hpp"
#include "echo_server.hpp"
#include "generator.hpp"
#include "output.hpp"
#include "report.hpp"

namespace ringmux::load {
namespace {

constexpr int status_right = 0;
constexpr int status_calls_went_wrong = 1;
constexpr int status_no_result = 2;

machine this_machine() {
  const auto pages = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES));
  return {.cores = available_cores(), .memory = pages * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE))};
}

int carry_out(const load_settings& settings) {
  const measurement found = generate_load(settings);
  const auto unreachable = found.counts.errors.find(errc::unreachable);
  const bool never_reached =
      unreachable != found.counts.errors.end() && unreachable->second.count == found.counts.calls();
  if (never_reached) complain(unreachable->second.first_cause);

  if (settings.json) {
    print_result(json_report(settings, found));
  } else if (!never_reached) {
    print_result(summary_report(settings, found));
  }
  return found.all_right() ? status_right : status_calls_went_wrong;
}

int carry_out(const serve_settings& settings) {
  serve_until_interrupted(settings);
  return status_right;
}

int carry_out(const help_text& help) {
  print_result(help.text);
  return status_right;
}

}  // namespace
}  // namespace ringmux::load

int main(int argc, char** argv) {
  using namespace ringmux::load;
  try {
    const command asked = parse_command_line({argv + 1, argv + argc}, this_machine());
    return std::visit([](const auto& what) { return carry_out(what); }, asked);
  } catch (const std::exception& failure) {
    complain(failure.what());
    return status_no_result;
  }
}

#include "generator.hpp"

#include <algorithm>

#include "echo_server.hpp"
#include "sweep.hpp"
#include "trial.hpp"

namespace ringmux::load {
namespace {

constexpr const char* own_address = "127.0.0.1:0";

task<measurement> measure(std::string address, const load_settings& settings) {
  return settings.sweep ? run_sweep(std::move(address), settings) : run_trial(std::move(address), settings);
}

task<measurement> serve_and_measure(const load_settings& settings) {
  const auto own_server = serve<seq>(own_address, echo{}, echo_options());
  co_return co_await measure(own_server.address(), settings);
}

}  // namespace

measurement generate_load(const load_settings& settings) {
  const runtime_options for_callers{.cores = settings.cores, .driver = settings.driver, .spin = settings.spin};
  if (settings.target) return run(for_callers, [&] { return measure(*settings.target, settings); });

  // With no core to spare, threads for the server would only take turns with the callers' through the kernel.
  const std::size_t all = available_cores();
  if (settings.cores >= all) return run(for_callers, [&] { return serve_and_measure(settings); });

  runtime for_server{
      {.cores = std::min(all - settings.cores, settings.cores), .driver = settings.driver, .spin = settings.spin}};
  const auto own_server = serve<seq>(for_server, own_address, echo{}, echo_options());
  return run(for_callers, [&] { return measure(own_server.address(), settings); });
}

}  // namespace ringmux::load

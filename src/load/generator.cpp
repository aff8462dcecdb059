#include "generator.hpp"

#include <algorithm>
#include <ctime>
#include <random>
#include <vector>

#include "callers.hpp"
#include "echo_server.hpp"

namespace ringmux::load {
namespace {

constexpr const char* own_address = "127.0.0.1:0";

// The callers are the only bound on this load, so the pool's own must never be what it measures.
pool_options options_for(const load_settings& settings) {
  constexpr std::size_t longest_header = 128;  // of any protocol
  const std::size_t frame_size = std::min(settings.size + longest_header, largest_size + header_size);
  pool_options options;
  options.channels = settings.channels;
  options.timeout = settings.timeout;
  options.max_frame_size = std::max(options.max_frame_size, frame_size);
  options.max_in_flight = std::max(options.max_in_flight, settings.callers);
  options.max_queued_calls = std::max(options.max_queued_calls, settings.callers);
  options.max_queued_bytes = std::max(options.max_queued_bytes, settings.callers * frame_size);
  return options;
}

plan plan_for(const load_settings& settings) {
  // Random, so that a server which mixes up two generators' calls is caught as well.
  std::random_device entropy;
  const std::uint64_t first_token = std::uniform_int_distribution<std::uint64_t>{}(entropy);
  const auto warmup_end = std::chrono::steady_clock::now() + settings.warmup;
  return {.callers = settings.callers,
          .size = settings.size,
          .first_token = first_token,
          .warmup_end = warmup_end,
          .end = warmup_end + settings.duration};
}

std::chrono::nanoseconds process_cpu_time() noexcept {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

task<> read_cpu_time_at(time_point when, std::chrono::nanoseconds& reading) {
  co_await sleep_until(when);
  reading = process_cpu_time();
}

task<measurement> measure(std::string address, const load_settings& settings) {
  const std::unique_ptr<call_target> target = make_target(settings.protocol, address, options_for(settings));
  const plan shared = plan_for(settings);
  auto cpu_time_at_start = process_cpu_time();
  scope warming_up;
  if (settings.warmup.count() > 0) warming_up.spawn(read_cpu_time_at(shared.warmup_end, cpu_time_at_start));
  const std::vector<core_report> reports = co_await on_each_core([&] { return target->run_callers(shared); });

  measurement found;
  found.cpu_time = process_cpu_time() - cpu_time_at_start;
  found.address = std::move(address);
  found.driver = driver_name();
  found.elapsed = settings.duration;
  for (const core_report& report : reports) {
    found.counts.merge(report.counts);
    found.elapsed = std::max(found.elapsed, report.last_right_reply - shared.warmup_end);
  }
  co_return found;
}

task<measurement> serve_and_measure(const load_settings& settings) {
  const auto own_server = serve<seq>(own_address, echo{}, echo_options());
  co_return co_await measure(own_server.address(), settings);
}

}  // namespace

measurement generate_load(const load_settings& settings) {
  const runtime_options for_callers{.cores = settings.cores, .driver = settings.driver};
  if (settings.target) return run(for_callers, [&] { return measure(*settings.target, settings); });

  // With no core to spare, threads for the server would only take turns with the callers' through the kernel.
  const std::size_t all = available_cores();
  if (settings.cores >= all) return run(for_callers, [&] { return serve_and_measure(settings); });

  runtime for_server{{.cores = std::min(all - settings.cores, settings.cores), .driver = settings.driver}};
  const auto own_server = serve<seq>(for_server, own_address, echo{}, echo_options());
  return run(for_callers, [&] { return measure(own_server.address(), settings); });
}

}  // namespace ringmux::load

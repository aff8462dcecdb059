#include "forked.hpp"
#include "reports.hpp"
#include "workload.hpp"

namespace wide {
namespace {

bytes echo_or_name_the_core(bytes request) {
  if (request == "which core?") return std::to_string(ringmux::this_core());
  return request;
}

/// What all cores of a process share.
struct shared_objects {
  explicit shared_objects(std::size_t cores, std::size_t first_cpu)
      : runtime(pinned_runtime({.cores = cores}, first_cpu)),
        server(ringmux::serve<seq>(runtime, any_port, echo_or_name_the_core)),
        pool(runtime, server.address(), {.channels = 1}) {
    // The server deals connections out in turn, from its second core on. In this order each core calls itself.
    for (std::size_t dealt = 1; dealt <= cores; ++dealt) {
      const std::size_t core = dealt % cores;
      require(*runtime.spawn([this] { return pool.call("which core?"); }, core).get() == std::to_string(core));
    }
  }

  ringmux::runtime runtime;
  ringmux::server server;
  ringmux::pool<seq> pool;
};

/// Does some operations, and gives their number.
using batch = task<std::size_t> (*)(const shared_objects& objects);

task<std::size_t> batch_of_calls(const shared_objects& objects) {
  const bodies sent(load().size);
  co_return co_await call_echo(objects.pool, sent, load().callers, 5'000);
}

task<std::size_t> race_a_timer(std::size_t number) {
  const auto first = co_await ringmux::race(ringmux::sleep(1h), ringmux::sleep(0s));
  co_return first.index() == 1 ? number : 0;
}

task<std::size_t> batch_of_timers(const shared_objects& /*objects*/) {
  return side_by_side(load().callers, 5'000, race_a_timer, std::equal_to<>());
}

struct window {
  ringmux::time_point begin;
  ringmux::time_point end;
};

/// Leaves time to set up and get warm.
window window_soon(nanoseconds length) {
  const auto span = std::chrono::duration_cast<std::chrono::nanoseconds>(length);
  const ringmux::time_point begin = ringmux::now() + (span / 2);
  return {begin, begin + span};
}

/// Operations a second.
task<double> rate_in(window when, batch work, const shared_objects& objects) {
  while (ringmux::now() < when.begin) co_await work(objects);
  const ringmux::time_point began = ringmux::now();
  std::size_t done = 0;
  do {
    done += co_await work(objects);
  } while (ringmux::now() < when.end);
  co_return static_cast<double>(done) * (1.0s / (ringmux::now() - began));
}

double rate_of_reactors(std::size_t cores, std::size_t first_cpu, window when, batch work) {
  shared_objects objects(cores, first_cpu);
  std::vector<future<double>> rates(cores);
  for (std::size_t core = 0; core < cores; ++core)
    rates[core] = objects.runtime.spawn(rate_in(when, work, objects), core);
  double sum = 0;
  for (future<double>& rate : rates) sum += rate.get();
  return sum;
}

double rate_of_two_processes(window when, batch work) {
  forked<double> other([&] { return rate_of_reactors(1, 1, when, work); });
  const double own = rate_of_reactors(1, 0, when, work);
  return own + other.get();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace

void report_two_cores(nanoseconds run_length) {
  const nanoseconds length = 2 * run_length;
  const std::size_t rounds = run_length == 0ns ? 1 : 7;
  for (const auto& [name, work] : {std::pair{"calls", &batch_of_calls}, std::pair{"timers", &batch_of_timers}}) {
    std::vector<double> one(rounds);
    std::vector<double> reactors(rounds);
    std::vector<double> processes(rounds);
    for (std::size_t i = 0; i < rounds; ++i) {
      one[i] = rate_of_reactors(1, i % 2, window_soon(length), work);
      reactors[i] = rate_of_reactors(2, 0, window_soon(length), work) / one[i];
      processes[i] = rate_of_two_processes(window_soon(length), work) / one[i];
    }
    fmt::print("two-cores, {}: one reactor does {:.0f}k a second; two do {:.2f} times that, two processes {:.2f}\n",
               name, median(one) / 1000, median(reactors), median(processes));
  }
}

}  // namespace wide

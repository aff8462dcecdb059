#include "rig.hpp"

#include <algorithm>
#include <array>

namespace wide {

rig::rig(const ringmux::runtime_options& client_options, nanoseconds run_length)
    : client(pinned_runtime(client_options, 0)),
      server(pinned_runtime({.driver = client_options.driver}, 1)),
      run_length_(run_length),
      server_clock_(cpu_clock_of(server)) {}

cost rig::time_here(const blocking_work& work) {
  timed_run last = run_once(work, 1);
  if (run_length_ == 0ns) return last.each;
  const auto enough = [&] { return std::min(run_length_ / last.each.wall, 30 * last.operations); };
  do {
    last = run_once(work, enough());
  } while (last.operations * last.each.wall < run_length_ / 4);

  std::array<cost, 3> runs;
  for (cost& run : runs) run = run_once(work, enough()).each;
  std::ranges::sort(runs, {}, &cost::wall);
  return runs[1];
}

cost rig::time(const task_work& work) {
  return time_here([&](std::size_t count) { return client.spawn(work(count), client.cores() - 1).get(); });
}

rig::timed_run rig::run_once(const blocking_work& work, double count) const {
  const auto totals = [this] {
    const nanoseconds served = read_clock(server_clock_);
    return cost{read_clock(CLOCK_MONOTONIC), read_clock(CLOCK_PROCESS_CPUTIME_ID) - served, served, page_faults()};
  };
  const cost before = totals();
  const auto done = static_cast<double>(work(static_cast<std::size_t>(count) + 1));
  const cost after = totals();
  return {done,
          {(after.wall - before.wall) / done, (after.client_cpu - before.client_cpu) / done,
           (after.server_cpu - before.server_cpu) / done, (after.page_faults - before.page_faults) / done}};
}

}  // namespace wide

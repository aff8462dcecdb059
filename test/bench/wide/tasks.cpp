// Tasks and timers on one core, with no I/O.
#include "series.hpp"
#include "workload.hpp"

namespace wide {
namespace {

task<std::size_t> give(std::size_t number) { co_return number; }

task<std::size_t> give_later(std::size_t number) {
  co_await ringmux::yield();
  co_return number;
}

task<std::size_t> give_after(std::size_t number, ringmux::duration wait) {
  co_await ringmux::sleep(wait);
  co_return number;
}

task<> count_end(std::size_t& ended) {
  ++ended;
  co_return;
}

template <class Start>
cost time_numbers(rig& on, std::size_t tasks, Start start) {
  return time_callers(on, tasks, start, [](std::size_t outcome, std::size_t number) { return outcome == number; });
}

cost spawns(rig& on, std::size_t count) {
  return time_rounds(on, count, [count]() -> task<> {
    std::size_t ended = 0;
    ringmux::scope tasks;
    for (std::size_t i = 0; i < count; ++i) tasks.spawn(count_end(ended));
    co_await tasks.join();
    require(ended == count);
  });
}

cost all_of_tasks(rig& on, std::size_t count) {
  return time_rounds(on, count, [count]() -> task<> {
    std::vector<task<std::size_t>> tasks(count);
    for (std::size_t i = 0; i < count; ++i) tasks[i] = give_later(i);
    const std::vector<std::size_t> numbers = co_await ringmux::all(tasks);
    for (std::size_t i = 0; i < count; ++i) require(numbers[i] == i);
  });
}

/// The last one wins, so the others are cancelled with their timers pending.
cost race_of_tasks(rig& on, std::size_t count) {
  const std::vector<std::size_t> order = shuffled_numbers(count);
  return time_rounds(on, count, [&]() -> task<> {
    std::vector<task<std::size_t>> tasks(count);
    for (std::size_t i = 0; i + 1 < count; ++i) tasks[i] = give_after(i, 1h + (order[i] * 1ms));
    tasks.back() = give_later(count - 1);
    const auto first = co_await ringmux::race(tasks);
    require(first.index == count - 1 && first.value == count - 1);
  });
}

cost equal_timers(rig& on, std::size_t count) {
  return time_numbers(on, count, [](std::size_t number) { return give_after(number, 10us); });
}

cost mixed_timers(rig& on, std::size_t count) {
  std::minstd_rand random;
  return time_numbers(on, count, [&](std::size_t number) { return give_after(number, random() % 100'000 * 1ns); });
}

}  // namespace

std::vector<series> task_series() {
  return {
      {"task/await", {"tasks", {3}}, [](rig& on, std::size_t n) { return time_numbers(on, n, give); }},
      {"task/yield", crowds("tasks"), [](rig& on, std::size_t n) { return time_numbers(on, n, give_later); }},
      {"task/spawn", crowds("tasks"), spawns},
      {"task/all", crowds("tasks"), all_of_tasks},
      {"task/race", crowds("tasks"), race_of_tasks},
      {"timer/equal", crowds("timers"), equal_timers},
      {"timer/mixed", crowds("timers"), mixed_timers},
  };
}

}  // namespace wide

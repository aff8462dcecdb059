// The machine's memory without ringmux, to show how much of a row's growth comes from leaving the CPU's caches.
#include "series.hpp"
#include "workload.hpp"

namespace wide {
namespace {

/// Takes about as much memory as a task that waits.
struct alignas(64) item {
  item* next = nullptr;
  std::array<std::size_t, 63> visits{};
};

cost visits_in_random_order(rig& on, std::size_t count) {
  const std::vector<std::size_t> order = shuffled_numbers(count);
  std::vector<item> items(count);
  for (std::size_t i = 0; i < count; ++i) items[order[i]].next = &items[order[(i + 1) % count]];
  std::size_t rounds = 0;
  return on.time_here([&](std::size_t wanted) {
    std::size_t done = 0;
    for (; done < wanted; done += count, ++rounds) {
      item* at = items.data();
      for (std::size_t i = 0; i < count; ++i, at = at->next)
        for (std::size_t line = 0; line < at->visits.size(); line += 8) require(at->visits[line]++ == rounds);
    }
    return done;
  });
}

/// Round a few buffers, as the frames of a few callers go.
cost copies(rig& on, std::size_t size) {
  std::vector<std::string> buffers(6, std::string(size, 'a'));
  std::size_t turn = 0;
  return on.time_here([&](std::size_t count) {
    for (std::size_t i = 0; i < count; ++i, ++turn) {
      std::string& target = buffers[turn % buffers.size()];
      target = buffers[(turn + (buffers.size() / 2)) % buffers.size()];
      require(target.size() == size);
    }
    return count;
  });
}

}  // namespace

std::vector<series> memory_series() {
  return {
      {"machine/random-order", crowds("items"), visits_in_random_order},
      {"machine/copy", sizes(), copies},
  };
}

}  // namespace wide

// Fails on seed 3 in the way that its argument names, for check_replay.

#include <ringmux/core/promise.hpp>
#include <ringmux/testing/simulation.hpp>

int main(int /*argc*/, char** argv) try {
  const std::string_view way = argv[1];
  ringmux::testing::for_each_seed(5, [way](std::uint64_t seed) {
    fmt::print(stderr, "ran seed {}\n", seed);
    if (seed != 3) return;
    if (way == "by throwing") throw std::runtime_error("wrong");
    const ringmux::testing::simulation sim({.seed = seed});
    ringmux::promise<> never_set;
    never_set.get_future().get();
  });
} catch (const std::runtime_error&) {
  return 1;
}

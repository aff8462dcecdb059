// A reactor's choices to spin and to nap.
#include <doctest/doctest.h>

#include <ringmux/reactor/runtime.hpp>

#include "reactor/nap_policy.hpp"
#include "reactor/spin_policy.hpp"

using namespace std::chrono_literals;
using namespace ringmux::detail;

namespace {

int spins_among(int waits, bool (*pays)(int), ringmux::duration window = ringmux::runtime_options().spin) {
  spin_policy policy(window);
  int spins = 0;
  for (int wait = 0; wait < waits; ++wait) {
    if (!policy.should_spin()) continue;
    ++spins;
    pays(wait) ? policy.paid_off() : policy.wasted();
  }
  return spins;
}

}  // namespace

TEST_CASE("a reactor spins only while nearly every spin pays off") {
  CHECK(spins_among(10'000, [](int) { return true; }) == 10'000);
  CHECK(spins_among(10'000, [](int wait) { return wait % 100 != 99; }) == 10'000);
  CHECK(spins_among(10'000, [](int wait) { return wait % 2 == 0; }) < 200);
  CHECK(spins_among(10'000, [](int) { return false; }) < 100);
  CHECK(spins_among(10'000, [](int wait) { return wait >= 5'000; }) > 3'900);
}

TEST_CASE("a reactor naps only while all of its input is a trickle that can wait") {
  nap_policy policy;
  const auto naps_after = [&policy](int inputs) {
    for (int i = 0; i < inputs; ++i) policy.on_input(1ms, true);
    return policy.take().count();
  };
  CHECK(naps_after(10) == 0);
  CHECK(naps_after(1000) == 200'000);
  CHECK(policy.take().count() == 0);
  policy.on_input(1ms, false);
  CHECK(policy.take().count() == 0);
  CHECK(naps_after(1) == 200'000);
  policy.on_input(5us, true);
  CHECK(naps_after(100) == 0);
}

TEST_CASE("a reactor that is told not to spin never does") {
  CHECK(spins_among(1000, [](int) { return true; }, {}) == 0);
  CHECK_THROWS_WITH(ringmux::runtime({.spin = std::chrono::seconds(-1)}), doctest::Contains("spin"));
}

// The parts of a reactor that do no I/O: its timers, its mailbox and its choices to spin and nap.
#include <doctest/doctest.h>

#include <optional>
#include <random>
#include <ringmux/core/mailbox.hpp>
#include <ringmux/reactor/timer_queue.hpp>
#include <thread>
#include <vector>

#include <ringmux/reactor/runtime.hpp>
#include "reactor/nap_policy.hpp"

#include "reactor/spin_policy.hpp"

using namespace std::chrono_literals;
using namespace ringmux::detail;
using ringmux::time_point;

namespace {

struct probe final : timer {
  void expire() noexcept override {
    in_order = in_order && due && *due >= *last_fired;
    *last_fired = due.value_or(time_point());
    due.reset();
  }

  std::optional<std::chrono::nanoseconds> unstamped;
  std::optional<time_point> due;
  time_point* last_fired = nullptr;
  bool in_order = true;
};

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

TEST_CASE("timers expire when due, in order, and never once cancelled") {
  for (unsigned seed = 0; seed < 20; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    time_point now;
    time_point last_fired;
    std::vector<probe> probes(64);
    timer_queue queue;
    bool right = true;
    for (int step = 0; step < 3000; ++step) {
      probe& chosen = probes[random() % probes.size()];
      chosen.last_fired = &last_fired;
      queue.cancel(chosen);
      chosen.unstamped.reset();
      chosen.due.reset();
      const std::chrono::nanoseconds length(random() % 2 == 0 ? 100 * (random() % 3) : random() % 500);
      if (random() % 3 == 0) {
        queue.set_at(chosen, chosen.due.emplace(now + length));
      } else if (random() % 4 != 0) {
        queue.set_after(chosen, chosen.unstamped.emplace(length));
      }
      if (random() % 8 != 0) continue;
      now += std::chrono::nanoseconds(random() % 60);
      queue.stamp(now);
      time_point next = never;
      for (probe& each : probes) {
        if (each.unstamped) each.due = now + *each.unstamped;
        each.unstamped.reset();
        if (each.due > now) next = std::min(next, each.due.value_or(never));
      }
      queue.expire(now);
      right = right && queue.next() == next;
      for (const probe& each : probes)
        right = right && each.in_order && each.armed() == each.due.has_value() && each.due.value_or(never) > now;
    }
    CHECK(right);
    for (probe& each : probes) queue.cancel(each);
    CHECK(queue.next() == never);
  }
}

TEST_CASE("a mailbox loses nothing and keeps each sender's order") {
  struct letter : list_hook<letter> {
    std::size_t sender = 0;
    std::size_t number = 0;
  };
  constexpr std::size_t senders = 4;
  constexpr std::size_t each = 20'000;
  std::vector<letter> letters(senders * each);
  mailbox<letter> box;
  std::vector<std::jthread> threads;
  threads.reserve(senders);
  for (std::size_t sender = 0; sender < senders; ++sender)
    threads.emplace_back([&, sender] {
      for (std::size_t number = 0; number < each; ++number) {
        letter& sent = letters[(sender * each) + number];
        sent.sender = sender;
        sent.number = number;
        box.push(sent);
      }
    });
  std::vector<std::size_t> expected(senders);
  bool in_order = true;
  list<letter> taken;
  for (std::size_t received = 0; received < letters.size(); std::this_thread::yield()) {
    box.take(taken);
    for (; const letter* next = taken.pop_front(); ++received)
      in_order = in_order && next->number == expected[next->sender]++;
  }
  CHECK(in_order);
}

TEST_CASE("of a burst of letters, only the first has to wake the receiver") {
  struct letter : list_hook<letter> {
  } first, second, late;
  mailbox<letter> box;
  REQUIRE(box.try_sleep());
  CHECK(box.push(first) == delivery::receiver_asleep);
  CHECK(box.push(second) == delivery::behind_others);
  CHECK_FALSE(box.try_close());
  list<letter> taken;
  box.take(taken);
  REQUIRE(box.try_close());
  CHECK(box.push(late) == delivery::refused);
}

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

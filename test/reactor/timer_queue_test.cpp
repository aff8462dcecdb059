// The timers of one core, on a clock that the test moves.
#include <doctest/doctest.h>

#include <algorithm>
#include <deque>
#include <optional>
#include <random>
#include <ringmux/reactor/timer_queue.hpp>
#include <vector>

using namespace std::chrono_literals;
using namespace ringmux::detail;
using ringmux::time_point;

namespace {

struct probe final : timer {
  void expire() noexcept override { expired->push_back(this); }

  std::vector<const probe*>* expired = nullptr;
  std::optional<std::chrono::nanoseconds> unstamped;
  time_point due = never;
};

/// Sets and cancels timers at random, with lengths of up to `bits` bits, and compares the queue with a plain search.
bool agrees_with_a_search(unsigned seed, std::size_t count, unsigned bits) {
  std::mt19937_64 random(seed);
  const auto some_length = [&] { return std::chrono::nanoseconds(random() >> (63 - (random() % bits))); };
  time_point now(some_length());
  std::vector<probe> probes(count);
  std::vector<const probe*> expired;
  timer_queue queue;
  bool right = true;
  for (int batch = 0; batch < 200; ++batch) {
    for (std::size_t steps = random() % (count / 4); steps > 0; --steps) {
      probe& chosen = probes[random() % count];
      chosen.expired = &expired;
      queue.cancel(chosen);
      chosen.unstamped.reset();
      chosen.due = random() % 3 == 0 ? now + some_length() : never;
      queue.set_at(chosen, chosen.due);
      if (!chosen.armed() && random() % 4 != 0) queue.set_after(chosen, chosen.unstamped.emplace(some_length()));
    }
    now += some_length() / 256;
    queue.stamp(now);
    for (probe& each : probes)
      if (const auto length = std::exchange(each.unstamped, std::nullopt)) each.due = now + *length;
    expired.clear();
    queue.expire(now);
    right = right && std::ranges::is_sorted(expired, {}, &probe::due) &&
            std::ssize(expired) == std::ranges::count_if(probes, [&](const probe& each) { return each.due <= now; });
    for (probe& each : probes) {
      if (each.due <= now) each.due = never;
      right = right && each.armed() == (each.due != never);
    }
    right = right && queue.next() > now && queue.next() <= std::ranges::min_element(probes, {}, &probe::due)->due;
  }
  for (probe& each : probes) queue.cancel(each);
  return right && queue.next() == never;
}

}  // namespace

TEST_CASE("timers expire when due, in order, and never once cancelled") {
  for (unsigned seed = 0; seed < 24; ++seed) {
    CAPTURE(seed);
    CHECK(agrees_with_a_search(seed, seed % 4 == 0 ? 1000 : 64, 4 + (seed * 5 / 2)));
  }
}

TEST_CASE("timers that are due together expire in the order in which they were set") {
  std::vector<probe> probes(600);
  std::vector<const probe*> expired;
  timer_queue queue;
  for (std::size_t i = 0; i < probes.size(); ++i) {
    queue.expire(time_point(i * 1ms));
    probes[i].expired = &expired;
    queue.set_at(probes[i], time_point((i % 2 == 0 ? i + 1 : 600) * 1ms));
  }
  queue.expire(time_point(599ms));
  expired.clear();
  queue.expire(time_point(600ms));
  CHECK(expired.size() == 300);
  CHECK(std::ranges::is_sorted(expired));
}

TEST_CASE("deadlines that were cancelled in turn leave no wake-up behind") {
  std::deque<probe> probes;
  timer_queue queue;
  for (int batch = 0; batch < 1000; ++batch) {
    queue.set_after(probes.emplace_back(), 5s);
    probes.back().due = time_point((batch * 10us) + 5s);
    queue.stamp(time_point(batch * 10us));
    if (probes.size() > 4) {
      queue.cancel(probes.front());
      probes.pop_front();
    }
    REQUIRE(queue.next() == probes.front().due);
  }
  for (probe& each : probes) queue.cancel(each);
}

TEST_CASE("a timer for a time that has passed expires at once") {
  std::vector<const probe*> expired;
  std::vector<probe> probes(2);
  timer_queue queue;
  for (probe& each : probes) each.expired = &expired;
  queue.set_at(probes[0], time_point(1h));
  queue.expire(time_point(1h));
  queue.set_at(probes[1], time_point::min());
  queue.expire(time_point(1h));
  CHECK(expired.size() == 2);
}

// Work off the reactor.
#include <latch>
#include <set>
#include <thread>

#include "support/observe.hpp"
#include "support/raw_socket.hpp"

using namespace support;

TEST_CASE("blocking functions run side by side, off the reactor, and give their value or exception") {
  ringmux::run(one_core, []() -> task<> {
    std::latch all_running(3);
    const auto meet = [&] {
      all_running.arrive_and_wait();
      return std::this_thread::get_id();
    };
    const auto met = co_await ringmux::all(ringmux::blocking(meet), ringmux::blocking(meet), ringmux::blocking(meet));
    const std::set threads{std::get<0>(met), std::get<1>(met), std::get<2>(met), std::this_thread::get_id()};
    CHECK(threads.size() == 4);
    bool caught = false;
    try {
      co_await ringmux::blocking([] { throw std::range_error("bang"); });
    } catch (const std::range_error&) {
      caught = true;
    }
    CHECK(caught);
  });
}

TEST_CASE("a burst of blocking functions wakes as many sleeping workers as it needs") {
  ringmux::run(one_core, []() -> task<> {
    constexpr std::ptrdiff_t count = 20;
    for (int round = 0; round < 50; ++round) {
      std::latch all_running(count);
      std::vector<task<std::thread::id>> burst(count);
      for (auto& each : burst)
        each = ringmux::blocking([&] {
          all_running.arrive_and_wait();
          return std::this_thread::get_id();
        });
      const auto threads = co_await ringmux::all(burst);
      CHECK(std::set(threads.begin(), threads.end()).size() == count);
    }
  });
}

TEST_CASE("a cancelled task outlasts the blocking function that uses its variables") {
  ringmux::run(one_core, []() -> task<> {
    for (const bool drop : {false, true}) {
      ringmux::promise<> begun;
      future<> has_begun = begun.get_future();
      std::atomic<bool> finished = false;
      bool went_on = false;
      auto scope = std::make_unique<ringmux::scope>();
      scope->spawn([&]() -> task<> {
        const auto variable = std::make_unique<int>();
        co_await ringmux::blocking([&] {
          begun.set_value();
          std::this_thread::sleep_for(20ms);
          finished = ++*variable == 1;
        });
        went_on = true;
      });
      co_await has_begun;
      if (!drop) scope->cancel();
      if (!drop) co_await scope->join();
      scope.reset();
      CHECK(finished);
      CHECK_FALSE(went_on);
    }
  });
}

TEST_CASE("cancelling a task that has blocking work anywhere beneath it does not block the core") {
  ringmux::run(two_cores, []() -> task<> {
    std::atomic<int> running = 0;
    std::atomic<bool> released = false;
    const auto hold = [&] {
      for (++running; !released;) std::this_thread::sleep_for(1ms);
    };
    const auto hold_there = [&] { return ringmux::blocking(hold); };
    ringmux::scope scope;
    scope.spawn(ringmux::with_deadline(1h, ringmux::all(ringmux::blocking(hold), ringmux::on_core(1, hold_there))));
    while (running < 2) co_await ringmux::sleep(1ms);
    scope.cancel();
    co_await ringmux::sleep(1ms);
    co_await ringmux::on_core(1, [] {});
    CHECK_FALSE(scope.empty());
    released = true;
    co_await scope.join();
  });
}

TEST_CASE("dropping a runtime ends a get() in its blocking work that would wait for it for ever") {
  const raw_server silent;
  std::atomic<bool> waiting = false;
  std::string seen;
  {
    ringmux::runtime runtime;
    runtime
        .spawn([&]() -> task<> {
          const ringmux::pool<seq> pool{silent.address()};
          co_await ringmux::blocking([&] {
            auto reply = pool.call("a", ringmux::forever);
            waiting = true;
            seen = to_string(reply.get().error().kind());
          });
        })
        .then([](future<> ended) { CHECK_THROWS_AS(ended.take(), ringmux::failure); });
    REQUIRE(eventually([&] { return waiting.load(); }));
  }
  CHECK(seen == "cancelled");
}

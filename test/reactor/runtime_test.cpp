// Runtimes, cores, sleeping, and work off the reactor.
#include <sched.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <latch>
#include <set>
#include <thread>

#include "reactor/cpu_quota.hpp"
#include "support/observe.hpp"
#include "support/raw_socket.hpp"

using namespace support;

namespace {

using files = std::initializer_list<std::pair<const char*, const char*>>;

std::size_t quota_with(files contents) {
  const auto root = std::filesystem::temp_directory_path() / fmt::format("ringmux-cgroup-{}", ::getpid());
  for (const auto& [path, text] : contents) {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  }
  const std::size_t quota = ringmux::detail::cpu_quota(root).value_or(0);
  std::filesystem::remove_all(root);
  return quota;
}

}  // namespace

TEST_CASE("run takes the cores of the affinity mask, and a runtime takes one") {
  CHECK(ringmux::run(ringmux::core_count) == ringmux::available_cores());
  CHECK(ringmux::runtime().cores() == 1);
  std::jthread([] {
    cpu_set_t only{};
    CPU_SET(static_cast<std::size_t>(::sched_getcpu()), &only);
    REQUIRE(::sched_setaffinity(0, sizeof only, &only) == 0);
    CHECK(ringmux::run(ringmux::core_count) == 1);
  });
}

TEST_CASE("the CPU quota is the least along the cgroup's path, rounded up") {
  CHECK(quota_with({{"proc/self/cgroup", "0::/a/b\n"},
                    {"sys/fs/cgroup/a/b/cpu.max", "max 100000\n"},
                    {"sys/fs/cgroup/a/cpu.max", "250000 100000\n"},
                    {"sys/fs/cgroup/cpu.max", "800000 100000\n"}}) == 3);
  CHECK(quota_with({{"proc/self/cgroup", "4:cpuset:/\n3:cpu,cpuacct:/docker/1\n"},
                    {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n"},
                    {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}) == 1);
  CHECK(quota_with({{"proc/self/cgroup", "1:cpu:/\n"},
                    {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                    {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}) == 0);
}

TEST_CASE("a task runs on one core or on each, and its caller stays where it was") {
  ringmux::run({.cores = 3}, []() -> task<> {
    const std::size_t there = co_await ringmux::on_core(2, ringmux::this_core);
    CHECK(there == 2);
    const std::vector<std::size_t> each = co_await ringmux::on_each_core(ringmux::this_core);
    CHECK(fmt::format("{}{}{}", each.at(0), each.at(1), each.at(2)) == "012");
    CHECK(ringmux::this_core() == 0);
  });
}

TEST_CASE("using the runtime from the wrong place names the remedy") {
  CHECK_THROWS_WITH_AS((void)ringmux::this_core(), doctest::Contains("ringmux::run"), ringmux::setup_error);
  CHECK_THROWS_WITH_AS(ringmux::pool<seq>("localhost:1"), doctest::Contains("ringmux::runtime"), ringmux::setup_error);
  CHECK_THROWS_WITH_AS(ringmux::runtime().spawn([] {}, 1), doctest::Contains("no core 1"), ringmux::setup_error);
  CHECK_THROWS_WITH_AS(ringmux::run(one_core, [] { ringmux::run([] {}); }), doctest::Contains("co_await"),
                       ringmux::setup_error);
}

TEST_CASE("cancelling a task destroys its work on other cores before its own variables") {
  ringmux::run(two_cores, []() -> task<> {
    for (int round = 0; round < 50; ++round) {
      const auto counting = []() -> task<> {
        const auto counter = std::make_unique<int>();
        co_await ringmux::on_core(1, [&]() -> task<> {
          for (;; ++*counter) co_await ringmux::yield();
        });
      };
      const result<> ended = co_await ringmux::with_deadline(std::chrono::microseconds(10 * round), counting());
      CHECK(ended.error().kind() == errc::timed_out);
    }
  });
}

TEST_CASE("a sleep counts from when it is awaited, and is never short") {
  ringmux::run(one_core, []() -> task<> {
    std::this_thread::sleep_for(8ms);
    const auto started = ringmux::now();
    co_await ringmux::sleep(10ms);
    CHECK(ringmux::now() - started >= 10ms);
    co_await ringmux::sleep_until(started + 15ms);
    CHECK(ringmux::now() - started >= 15ms);
    co_await ringmux::sleep(-1s);
  });
}

TEST_CASE("a runtime can be dropped on its own thread, and on its own worker") {
  for (const bool on_worker : {false, true}) {
    auto runtime = std::make_unique<ringmux::runtime>(two_cores);
    future<> sleeping = runtime->spawn([]() -> task<> { co_await ringmux::sleep(1h); }, 1);
    ringmux::promise<> spawned;
    future<> dropping = runtime->spawn([&, go = spawned.get_future()]() mutable -> task<> {
      co_await go;
      if (on_worker) co_await ringmux::blocking([&] { runtime.reset(); });
      runtime.reset();
      co_await ringmux::sleep(1h);
    });
    spawned.set_value();
    CHECK_THROWS_AS(sleeping.get(), ringmux::failure);
    CHECK_THROWS_AS(dropping.get(), ringmux::failure);
  }
}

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

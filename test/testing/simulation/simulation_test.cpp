// The simulation itself: its clock, its cores, its network and its faults.
#include <doctest/doctest.h>

#include <ringmux/ringmux.hpp>
#include <ringmux/testing/simulation_restarts.hpp>
#include <thread>

#include "support/observe.hpp"

namespace simulation_test {

using namespace support;
using ringmux::duration;
using ringmux::testing::fault;
using ringmux::testing::simulation;
using ringmux::testing::simulation_options;

constexpr std::string_view address = "10.0.0.1:4000";

/// A client and a server, as two processes.
struct echo_pair {
  explicit echo_pair(const simulation_options& options = {}) : sim(options) {}

  [[nodiscard]] ringmux::result<bytes> call(duration timeout = 1s) const { return client.call("ping", timeout).get(); }

  [[nodiscard]] duration time_a_call(duration timeout = 1s) const {
    const duration start = sim.elapsed();
    REQUIRE(call(timeout));
    return sim.elapsed() - start;
  }

  simulation sim;
  ringmux::runtime server_side{{.cores = 2}};
  ringmux::runtime client_side;
  ringmux::server server = ringmux::serve<seq>(server_side, address, echo);
  ringmux::channel<seq> client{client_side, address};
};

std::vector<std::string> trace_of(std::uint64_t seed) {
  std::vector<std::string> lines;
  echo_pair pair({.seed = seed, .trace = [&lines](std::string_view line) { lines.emplace_back(line); }});
  pair.sim.inject_at_random(address, {.mean_gap = 1s});
  for (int i = 0; i < 50; ++i) {
    (void)pair.call();
    pair.sim.run_for(100ms);
  }
  lines.push_back(std::to_string(pair.sim.digest()));
  return lines;
}

std::size_t count_lines(const std::vector<std::string>& lines, std::string_view part) {
  return static_cast<std::size_t>(
      std::ranges::count_if(lines, [part](const std::string& line) { return contains(line, part); }));
}

TEST_CASE("the same seed gives the same trace, and another seed gives another") {
  const std::vector<std::string> first = trace_of(7);
  CHECK(count_lines(first, "suffers") > 0);
  CHECK(first == trace_of(7));
  CHECK(first.back() != trace_of(8).back());
}

TEST_CASE("cores and workers are simulated on the calling thread, and share one clock") {
  const simulation sim({.cores = 3});
  const std::thread::id caller = std::this_thread::get_id();
  ringmux::run([&]() -> task<> {
    CHECK(ringmux::driver_name() == "simulation");
    const ringmux::time_point start = ringmux::now();
    const std::vector<std::size_t> cores = co_await ringmux::on_each_core([&]() -> task<std::size_t> {
      co_await ringmux::sleep(5h);
      const ringmux::time_point on_worker = co_await ringmux::blocking([&] {
        CHECK(std::this_thread::get_id() == caller);
        return ringmux::now();
      });
      CHECK(on_worker - start >= 5h);
      CHECK(on_worker - start < 5h + 1ms);
      co_return ringmux::this_core();
    });
    CHECK(cores == std::vector<std::size_t>{0, 1, 2});
  });
}

TEST_CASE("a runtime is real again once the simulation has gone") {
  {
    const simulation sim;
  }
  CHECK(ringmux::runtime({.driver = ringmux::driver_choice::epoll}).driver_name() == "epoll");
}

TEST_CASE("dropping a task destroys its work on another simulated core first") {
  const simulation sim;
  ringmux::run([]() -> task<> {
    const auto held = std::make_shared<int>();
    std::optional<ringmux::scope> scope(std::in_place);
    scope->spawn(ringmux::on_core(1, [&]() -> task<> {
      const std::shared_ptr<int> copy = held;  // NOLINT(performance-unnecessary-copy-initialization)
      co_await ringmux::sleep(1h);
    }));
    co_await ringmux::sleep(1s);
    CHECK(held.use_count() == 2);
    scope.reset();
    CHECK(held.use_count() == 1);
  });
}

TEST_CASE("a simulated worker may block on a call, and a simulated core on another runtime's end") {
  const simulation sim;
  ringmux::run([]() -> task<> {
    const ringmux::runtime other({.cores = 2});
    const ringmux::server server = ringmux::serve<seq>(other, "localhost:0", echo);
    const ringmux::pool<seq> pool{server.address()};
    const ringmux::result<bytes> reply = co_await ringmux::blocking([&] { return pool.call("from a worker").get(); });
    CHECK(reply.value() == "from a worker");
  });
}

TEST_CASE("runtimes, pools and servers may outlive their simulation") {
  auto sim = std::make_unique<simulation>();
  const ringmux::runtime process;
  const ringmux::server server = ringmux::serve<seq>(process, address, [](const bytes&) {});
  const ringmux::pool<seq> pool{process, address};
  auto unanswered = pool.call("anyone?");
  sim->run_for(1s);
  sim.reset();
  CHECK(unanswered.get().error().kind() == errc::cancelled);
  CHECK(pool.call("still?").get().error().kind() == errc::cancelled);
}

TEST_CASE("a program that hangs is reported") {
  const simulation sim({.time_limit = 1h});
  SUBCASE("when nothing is left to happen") {
    ringmux::promise<> never_set;
    CHECK_THROWS_WITH_AS(ringmux::run([&] { return never_set.get_future(); }), doctest::Contains("hangs"),
                         ringmux::failure);
  }
  SUBCASE("when it goes on past the time limit") {
    const auto ticking = []() -> task<> {
      for (int minute = 0; minute < 61; ++minute) co_await ringmux::sleep(1min);
    };
    CHECK_THROWS_WITH_AS(ringmux::run(ticking), doctest::Contains("time_limit"), ringmux::failure);
  }
}

TEST_CASE("time passes under a task that never stops") {
  const simulation sim;
  ringmux::run([&]() -> task<> {
    const ringmux::time_point end = ringmux::now() + 10ms;
    while (ringmux::now() < end) co_await ringmux::yield();
  });
  CHECK(sim.elapsed() >= 10ms);
}

TEST_CASE("segments are split and merged") {
  std::vector<std::string> lines;
  const auto trace = [&lines](std::string_view line) { lines.emplace_back(line); };
  SUBCASE("a buffer of one byte delivers one at a time") {
    const echo_pair pair({.network = {.socket_buffer = 1}, .trace = trace});
    CHECK(pair.call().value() == "ping");
    CHECK(count_lines(lines, "server-1 reads 1 bytes") == 12);
  }
  SUBCASE("a write can take several reads") {
    const echo_pair pair({.network = {.split_chance = 0.9}, .trace = trace});
    for (int i = 0; i < 20; ++i) CHECK(pair.call().value() == "ping");
    CHECK(count_lines(lines, "server-1 reads") > count_lines(lines, "client-1 writes"));
  }
  SUBCASE("a read can take several writes") {
    echo_pair pair({.network = {.longest_delay = 20ms, .split_chance = 0}, .trace = trace});
    for (int i = 0; i < 100; ++i) {
      (void)pair.client.call("ping");
      pair.sim.run_for(1ms);
    }
    CHECK(pair.call());
    CHECK(count_lines(lines, "server-1 reads") < count_lines(lines, "client-1 writes") / 2);
  }
}

TEST_CASE("each fault does what it says") {
  echo_pair pair({.network = {.shortest_delay = 1ms, .longest_delay = 1ms}});
  REQUIRE(pair.call());
  CHECK(pair.time_a_call() >= 2ms);
  CHECK(pair.time_a_call() < 3ms);

  SUBCASE("reset") {
    auto in_flight = pair.client.call("ping");
    pair.sim.run_for(500us);
    pair.sim.inject(address, fault::reset);
    CHECK(contains(in_flight.get().error().message(), "reset by peer"));
  }
  SUBCASE("vanish") {
    pair.sim.inject(address, fault::vanish);
    pair.sim.heal();
    CHECK(pair.call().error().kind() == errc::timed_out);
    CHECK(ringmux::pool<seq>(pair.client_side, address).call("a new connection").get());
  }
  SUBCASE("refuse") {
    pair.sim.inject(address, fault::refuse);
    CHECK(pair.call());
    CHECK(ringmux::pool<seq>(pair.client_side, address).call("ping").get().error().kind() == errc::unreachable);
  }
  SUBCASE("partition") {
    pair.sim.inject(address, fault::partition, 2s);
    CHECK(pair.time_a_call(3s) >= 2s);
    CHECK(pair.client.stats().connections_opened == 1);
  }
  SUBCASE("stall") {
    pair.sim.inject(address, fault::stall, 2s);
    auto fits = pair.client.send("small");
    pair.sim.run_for(100ms);
    auto too_much = pair.client.send(std::string(1 << 20, 'x'));
    pair.sim.run_for(1s);
    CHECK(fits.ready());
    CHECK_FALSE(too_much.ready());
    CHECK(too_much.get());
  }
  SUBCASE("lag") {
    pair.sim.inject(address, fault::lag);
    CHECK(pair.time_a_call() >= 200ms);
    pair.sim.heal();
    CHECK(pair.time_a_call() < 3ms);
  }
  SUBCASE("no_lookups") {
    pair.sim.set_name("service", {"10.0.0.1"});
    pair.sim.inject("service:4000", fault::no_lookups, 1s);
    const ringmux::pool<seq> by_name(pair.client_side, "service:4000");
    CHECK(contains(by_name.call("ping").get().error().message(), "cannot look up service"));
    pair.sim.run_for(2s);
    CHECK(by_name.call("ping").get());
  }
  SUBCASE("a pause") {
    pair.sim.pause(pair.server_side, 500ms);
    CHECK(pair.time_a_call() >= 500ms);
  }
}

TEST_CASE("a paused client reads the replies in its socket before it judges their deadlines") {
  echo_pair pair({.network = {.shortest_delay = 1ms, .longest_delay = 1ms}});
  REQUIRE(pair.call());
  auto answered_in_time = pair.client.call("ping", 10ms);
  pair.sim.run_for(500us);
  pair.sim.pause(pair.client_side, 1s);
  CHECK(answered_in_time.get());
}

TEST_CASE("keep_restarting restarts a server, and ends with one that runs") {
  simulation sim;
  ringmux::run([&]() -> task<> {
    int starts = 0;
    const auto start = [&starts] {
      ++starts;
      return ringmux::serve<seq>(address, echo);
    };
    const ringmux::server last = co_await keep_restarting(sim, start, 10min);
    CHECK(starts > 10);
    const ringmux::pool<seq> pool{address};
    const ringmux::result<bytes> reply = co_await pool.call("ping");
    CHECK(reply);
  });
}

TEST_CASE("simulated servers listen as real ones do") {
  simulation sim;
  const ringmux::runtime process;
  sim.set_name("six", {"::1"});
  for (const std::string_view where : {"unix:/run/service", "six:4000", "[::]:4001", "0.0.0.0:4002"}) {
    const ringmux::server server = ringmux::serve<seq>(process, where, echo);
    CHECK(ringmux::pool<seq>(process, where).call("ping").get());
    CHECK_THROWS_WITH_AS((void)ringmux::serve<seq>(process, where, echo), doctest::Contains("in use"),
                         ringmux::setup_error);
  }
}

TEST_CASE("mistakes in setting up a simulation throw") {
  using ringmux::setup_error;
  CHECK_THROWS_AS(simulation({.cores = 0}), setup_error);
  CHECK_THROWS_AS(simulation({.network = {.socket_buffer = 0}}), setup_error);
  CHECK_THROWS_AS(simulation({.network = {.shortest_delay = 1s}}), setup_error);
  simulation sim;
  CHECK_THROWS_AS(simulation(), setup_error);
  CHECK_THROWS_AS(sim.set_name("service", {"another-name"}), setup_error);
  CHECK_THROWS_AS(sim.inject("no port", fault::reset), setup_error);
  CHECK_THROWS_AS(sim.inject_at_random(address, {.mean_gap = 0s}), setup_error);
  CHECK_THROWS_AS((void)sim.random(2, 1), setup_error);
  CHECK_THROWS_AS(ringmux::run([&] { sim.run_for(1s); }), setup_error);
}

}  // namespace simulation_test

#include <ringmux/ringmux.hpp>
#include <ringmux/testing/simulation_restarts.hpp>

using namespace std::chrono_literals;

ringmux::task<> an_hour_of_faults(ringmux::testing::simulation& sim) {
  const auto start_server = [] {
    return ringmux::serve<ringmux::seq>("10.0.0.1:4000", [](ringmux::bytes request) { return request; });
  };
  ringmux::scope servers;
  servers.spawn([&]() -> ringmux::task<> {
    const ringmux::server last = co_await keep_restarting(sim, start_server, 1h, {.mean_gap = 5min});
    co_await ringmux::sleep(ringmux::forever);
  });
  sim.set_name("db", {"10.0.0.1"});
  sim.inject_at_random("db:4000");

  const ringmux::pool<ringmux::seq> pool{"db:4000"};  // or your SDK's client
  int calls = 0;
  int failures = 0;
  for (; sim.elapsed() < 1h; ++calls) {
    const std::string request = std::to_string(calls);
    const auto reply = co_await pool.call(request);
    if (reply && *reply != request) throw std::runtime_error("a wrong reply");
    if (!reply) ++failures;
    co_await ringmux::sleep(100ms);
  }

  sim.heal();
  co_await ringmux::sleep(30s);
  const auto last = co_await pool.call("recovered");
  fmt::print("{} after {} calls, of which {} failed\n", last.value().view(), calls, failures);
}

int main() {
  ringmux::testing::for_each_seed(1, [](std::uint64_t seed) {
    ringmux::testing::simulation sim{{.seed = seed}};
    ringmux::run(an_hour_of_faults(sim));
  });
}

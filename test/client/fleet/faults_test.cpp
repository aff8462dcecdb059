// All of a pool's policies at once, under random faults.
#include <map>

#include "fleet.hpp"

using namespace support;

TEST_CASE("under random faults, every call on a fleet ends once, in time, and only idempotent ones run twice") {
  const captured_log log;
  ringmux::testing::for_each_seed(6, [](std::uint64_t seed) {
    simulation simulated({.seed = seed});
    ringmux::run(two_cores, [&]() -> task<> {
      std::map<std::string, int> runs;
      std::vector<std::string> addresses{"10.0.0.1:80", "10.0.0.2:80", "10.0.0.3:80"};
      std::vector<ringmux::server> servers;
      for (const std::string& address : addresses) {
        servers.push_back(ringmux::serve<seq>(address, [&](bytes request) -> task<bytes> {
          ++runs[request.str()];
          co_await ringmux::sleep(simulated.random(0ms, 20ms));
          co_return request;
        }));
        simulated.inject_at_random(address, {.mean_gap = 300ms, .longest = 1s});
      }
      const ringmux::pool<seq> pool{addresses,
                                    {.channels = 2,
                                     .timeout = 300ms,
                                     .max_in_flight = 4,
                                     .cores = seed % 2,
                                     .dead_peer_timeout = 2s,
                                     .retries = {.hedge_after = 10ms, .budget = 1},
                                     .max_connection_age = 1s}};
      std::map<std::string, std::string> ends;
      co_await ringmux::on_each_core([&]() -> task<> {
        ringmux::scope calls;
        for (int i = 0; i < 300; ++i) {
          if (simulated.chance(0.02))
            pool.set_endpoints(
                std::vector(addresses.begin() + static_cast<int>(simulated.random(0, 2)), addresses.end()));
          calls.spawn(
              [&, request = fmt::format("{}{} {}", i % 2 == 0 ? 'i' : 'n', ringmux::this_core(), i)]() -> task<> {
                const auto started = ringmux::now();
                auto call = pool.call(
                    request, {.idempotent = request[0] == 'i',
                              .key = simulated.chance(0.3) ? std::optional<std::string_view>(request) : std::nullopt});
                co_await ringmux::sleep(simulated.random(0ms, 20ms));
                if (simulated.chance(0.1)) call.cancel();
                const auto reply = co_await call;
                CHECK(ringmux::now() - started < 302ms);
                CHECK((!reply || *reply == request));
                ends[request] = reply || reply.error().maybe_sent() ? "sent" : "unsent";
              });
          co_await ringmux::sleep(10ms);
        }
        co_await calls.join();
      });
      simulated.heal();
      co_await ringmux::sleep(30s);
      CHECK(ends.size() == 600);
      for (const auto& [request, count] : runs) CHECK((ends[request] == "sent" && (count == 1 || request[0] == 'i')));
      CHECK(pool.stats().calls == 600);
      CHECK(pool.stats().in_flight == 0);
      const auto reply = co_await pool.call("healed", {.idempotent = true});
      CHECK(outcome(reply) == "healed");
    });
  });
}

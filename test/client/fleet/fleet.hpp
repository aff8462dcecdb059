// A pool of three servers in the simulation, and a steady load on it.
#pragma once

#include <algorithm>
#include <ringmux/testing/simulation.hpp>
#include <set>

#include "support/observe.hpp"

namespace support {

using ringmux::duration;
using ringmux::testing::simulation;

/// Answers with its number, after a time that the test sets.
struct replica {
  void start() {
    server = ringmux::serve<seq>(address(),
                                 [this](bytes request, const ringmux::peer& from) -> task<std::optional<std::string>> {
                                   seen.insert(request.str());
                                   ++requests;
                                   if (hangs_up) {
                                     from.close();
                                     co_return std::nullopt;
                                   }
                                   const duration wait = requests % stall_every == 0 ? duration(500ms) : delay;
                                   co_await ringmux::sleep(wait);
                                   co_return std::to_string(number);
                                 });
  }

  [[nodiscard]] std::string address() const { return fmt::format("10.0.0.{}:80", number); }

  int number = 0;
  duration delay = 1ms;
  std::size_t stall_every = -1;
  bool hangs_up = false;
  std::size_t requests = 0;
  std::set<std::string> seen{};
  std::optional<ringmux::server> server{};
};

struct record {
  std::string request;
  result<bytes> reply;
  duration latency;
};

struct fleet {
  explicit fleet(const ringmux::pool_options& options = {})
      : pool({"10.0.0.1:80", "10.0.0.2:80", "10.0.0.3:80"}, options) {
    for (replica& each : replicas) each.start();
  }

  /// Makes a thousand calls a second, and waits for the last.
  task<std::vector<record>> load(std::chrono::milliseconds length, bool idempotent = false) {
    std::vector<record> records;
    ringmux::scope calls;
    for (auto left = length; left > 0ms; left -= 1ms) {
      calls.spawn([&, request = std::to_string(made++)]() -> task<> {
        const auto started = ringmux::now();
        result<bytes> reply = co_await pool.call(request, {.idempotent = idempotent});
        records.push_back({request, std::move(reply), ringmux::now() - started});
      });
      co_await ringmux::sleep(1ms);
    }
    co_await calls.join();
    co_return records;
  }

  [[nodiscard]] std::size_t requests() const {
    return replicas[0].requests + replicas[1].requests + replicas[2].requests;
  }

  std::array<replica, 3> replicas{{{.number = 1}, {.number = 2}, {.number = 3}}};
  ringmux::pool<seq> pool;
  std::size_t made = 0;
};

inline double milliseconds_at(std::vector<record> records, double share) {
  std::ranges::sort(records, {}, [](const record& each) { return each.latency.count(); });
  const auto at = static_cast<std::size_t>(share * static_cast<double>(records.size()));
  return static_cast<double>(records.at(at).latency.count()) / 1e6;
}

inline std::ptrdiff_t count_of(const std::vector<record>& records, std::string_view wanted) {
  return std::ranges::count_if(records, [wanted](const record& each) { return outcome(each.reply) == wanted; });
}

inline std::ptrdiff_t failures(const std::vector<record>& records) {
  return std::ranges::count_if(records, [](const record& each) { return !each.reply; });
}

inline void simulate(const std::function<task<>(simulation&)>& test) {
  ringmux::testing::for_each_seed(1, [&](std::uint64_t seed) {
    simulation simulated({.seed = seed});
    ringmux::run(one_core, [&] { return test(simulated); });
  });
}

}  // namespace support

// Calls two servers on real sockets while both are paused and reset and one is killed, and checks that no reply is
// wrong and that memory and descriptors stay flat. Usage: soak SECONDS
#include <unistd.h>

#include <algorithm>
#include <map>
#include <random>
#include <ringmux/ringmux.hpp>
#include <thread>

#include "server_process.hpp"
#include "support/process_usage.hpp"

namespace soak {

using namespace std::chrono_literals;
using namespace support;
using pool = ringmux::pool<ringmux::seq>;
using outcomes = std::map<std::string_view, std::uint64_t>;

constexpr std::size_t cores = 2;
constexpr std::size_t callers_per_server = 16;

void require(bool holds, std::string_view otherwise) {
  if (!holds) throw std::runtime_error(std::string(otherwise));
}

std::string listed(const outcomes& counts) {
  std::string text;
  for (const auto& [name, count] : counts) text += fmt::format("{}{} {}", text.empty() ? "" : ", ", count, name);
  return text;
}

std::string listed(const std::array<std::size_t, 3>& peaks) {
  return fmt::format("{}, {}, {}", peaks[0], peaks[1], peaks[2]);
}

ringmux::task<outcomes> keep_calling(const pool& client, std::size_t caller, ringmux::time_point end) {
  std::minstd_rand random(caller + 1);
  outcomes counts;
  for (std::uint64_t number = 0; ringmux::now() < end; ++number) {
    std::string request = fmt::format("{} {} {} ", random() % 20 == 0 ? "slow" : "fast", caller, number);
    request.resize(request.size() + (random() % (random() % 100 == 0 ? 200'000 : 200)), static_cast<char>(number));
    const ringmux::duration timeout = random() % 4 == 0 ? 10ms : 1000ms;
    const ringmux::result<ringmux::bytes> reply = co_await client.call(request, timeout);
    require(!reply || *reply == request, "a call got a wrong reply");
    require(reply || reply.error().kind() != ringmux::errc::bad_frame, "a stream got out of step");
    ++counts[reply ? "ok" : to_string(reply.error().kind())];
    co_await ringmux::sleep(4ms);
  }
  co_return counts;
}

/// The peaks of one process in each third of the run. The first is for caches to fill.
class usage {
 public:
  usage(std::string_view name, pid_t process) : name_(name), process_(process), idle_(descriptors_of(process)) {}

  void sample(std::size_t third) {
    memory_.at(third) = std::max(memory_.at(third), kibibytes_of(process_, "VmRSS"));
    descriptors_.at(third) = std::max(descriptors_.at(third), descriptors_of(process_));
  }

  /// Once the pools have been closed.
  void check() const {
    for (int tries = 0; tries < 600 && descriptors_of(process_) != idle_; ++tries) std::this_thread::sleep_for(100ms);
    fmt::print("{}: by thirds, peak resident KiB {}, and descriptors {}; idle, {} descriptors before and {} after\n",
               name_, listed(memory_), listed(descriptors_), idle_, descriptors_of(process_));
    require(descriptors_of(process_) == idle_, "descriptors leak");
    constexpr std::size_t leeway = 8 << 10;
    require(memory_[2] <= std::max(memory_[0], memory_[1]) + leeway, "memory grows");
  }

 private:
  std::string_view name_;
  pid_t process_;
  std::size_t idle_;
  std::array<std::size_t, 3> memory_{};
  std::array<std::size_t, 3> descriptors_{};
};

void run(std::chrono::seconds length) {
  // On a loopback address of its own, so that no other program takes its port while it is down.
  const pid_t own = ::getpid();
  std::optional<server_process> killed{
      std::in_place, server_process::settings{fmt::format("127.77.{}.{}:0", own / 250 % 250, (own % 250) + 1), cores}};
  const server_process::settings again{killed->address(), cores};
  const server_process spared({.cores = cores});
  ringmux::runtime host{{.cores = cores}};
  std::array usages{usage("the client", own), usage("the server that is not killed", spared.id())};
  const std::array pools{pool(host, again.address, {.spread = ringmux::spread::even}), pool(host, spared.address())};

  const ringmux::time_point start = ringmux::now();
  std::vector<ringmux::future<outcomes>> callers;
  callers.reserve(callers_per_server * pools.size());
  for (std::size_t caller = 0; caller < callers_per_server * pools.size(); ++caller)
    callers.push_back(
        host.spawn(keep_calling(pools.at(caller / callers_per_server), caller, start + length), caller % cores));

  std::minstd_rand random(static_cast<unsigned>(own));
  const auto wait_up_to = [&random](std::chrono::milliseconds most) {
    std::this_thread::sleep_for(most * (random() % 100) / 100);
  };
  outcomes faults;
  for (std::size_t round = 0; ringmux::now() < start + length; ++round) {
    wait_up_to(1000ms);
    const std::size_t target = random() % pools.size();
    if (round % 3 == 0) {
      ++faults["kills"];
      killed.reset();
      wait_up_to(500ms);
      killed.emplace(again);
      require(killed->address() == again.address, killed->address());
    } else if (round % 3 == 1) {
      ++faults["pauses"];
      const server_process& paused = target == 0 ? *killed : spared;
      paused.pause();
      wait_up_to(1500ms);
      paused.signal(SIGCONT);
    } else if (pools.at(target).call("reset").get().error().maybe_sent()) {
      ++faults["resets"];
    }
    const auto third = static_cast<std::size_t>(3 * (ringmux::now() - start) / length);
    for (usage& each : usages) each.sample(std::min<std::size_t>(third, 2));
  }

  outcomes total;
  for (ringmux::future<outcomes>& caller : callers)
    for (const auto& [outcome, count] : caller.get()) total[outcome] += count;
  fmt::print("{} on {}: {}; calls: {}; no wrong reply\n", ringmux::to_string(length), host.driver_name(),
             listed(faults), listed(total));
  require(total["ok"] > 0, "no call succeeded");
  std::this_thread::sleep_for(2 * ringmux::backoff{}.longest);
  for (const pool& client : pools) {
    (void)client.call("recovered", 60s).get().value();
    client.close().get().value();
  }
  for (const usage& each : usages) each.check();
}

}  // namespace soak

int main(int argc, char** argv) try {
  soak::require(argc == 2, "usage: soak SECONDS");
  soak::run(std::chrono::seconds(std::stoul(argv[1])));
} catch (const std::exception& cause) {
  fmt::print(stderr, "{}\n", cause.what());
  return 1;
}

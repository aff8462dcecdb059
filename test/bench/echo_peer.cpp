// An echo client and server, as a user would write them, with the interface of the peers in yardstick/:
//
//   echo_peer [--tls DIRECTORY] server PORT
//   echo_peer [--tls DIRECTORY] [--threads | --one-thread] client PORT CALLERS CHANNELS BODY_BYTES SECONDS
//
// A caller is a coroutine on the one reactor. With --threads it is a plain thread that blocks for each reply; with
// --one-thread, one plain thread keeps a call in flight for every caller.
//
// The DIRECTORY of --tls holds server.pem, a self-signed certificate for 127.0.0.1, and its key server.key.
#include <algorithm>
#include <cstdio>
#include <deque>
#include <ringmux/ringmux.hpp>
#include <span>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;
using clock_type = std::chrono::steady_clock;
using pool_type = ringmux::pool<ringmux::seq>;

struct workload {
  std::string address;
  std::size_t callers;
  std::size_t channels;
  ringmux::bytes body;
  ringmux::time_point begin;
  ringmux::time_point end;
  ringmux::tls tls;
};

/// The latencies of the calls that ended between a workload's `begin` and `end`.
class tally {
 public:
  explicit tally(const workload& work) : work_(&work) {}

  /// Returns the time now.
  ringmux::time_point record(const ringmux::result<ringmux::bytes>& reply, ringmux::time_point started) {
    const ringmux::time_point now = clock_type::now();
    if (!reply || reply->size() != work_->body.size()) {
      ++errors_;
    } else if (now >= work_->begin && now < work_->end) {
      const auto microseconds = static_cast<std::size_t>((now - started) / 1us);
      if (microseconds >= by_microsecond_.size()) by_microsecond_.resize(2 * (microseconds + 1));
      ++by_microsecond_[microseconds];
      ++calls_;
    }
    return now;
  }

  void add(const tally& other) {
    by_microsecond_.resize(std::max(by_microsecond_.size(), other.by_microsecond_.size()));
    for (std::size_t i = 0; i < other.by_microsecond_.size(); ++i) by_microsecond_[i] += other.by_microsecond_[i];
    calls_ += other.calls_;
    errors_ += other.errors_;
  }

  void print() const {
    const std::chrono::duration<double> seconds = work_->end - work_->begin;
    fmt::print("{{\"rps\":{:.0f},\"p50_us\":{},\"p99_us\":{},\"errors\":{}}}\n",
               static_cast<double>(calls_) / seconds.count(), percentile(50), percentile(99), errors_);
  }

 private:
  [[nodiscard]] std::size_t percentile(std::uint64_t percent) const {
    std::uint64_t seen = 0;
    for (std::size_t microseconds = 0; microseconds < by_microsecond_.size(); ++microseconds) {
      seen += by_microsecond_[microseconds];
      if (100 * seen >= percent * calls_) return microseconds;
    }
    return 0;
  }

  const workload* work_;
  std::vector<std::uint32_t> by_microsecond_;
  std::uint64_t calls_ = 0;
  std::uint64_t errors_ = 0;
};

/// One shared pool; or, if there is a channel for each caller, a pool of one channel each.
template <class... Runtime>
std::vector<pool_type> make_pools(const workload& work, const Runtime&... runtime) {
  const bool shared = work.callers > work.channels;
  std::vector<pool_type> pools;
  pools.reserve(shared ? 1 : work.callers);
  while (pools.size() < (shared ? 1 : work.callers))
    pools.emplace_back(runtime..., work.address,
                       ringmux::pool_options{.channels = shared ? work.channels : 1, .tls = work.tls});
  return pools;
}

ringmux::task<> call_repeatedly(const pool_type& pool, const workload& work, tally& results) {
  for (ringmux::time_point started = clock_type::now(); started < work.end;) {
    const auto reply = co_await pool.call(work.body);
    started = results.record(reply, started);
  }
}

ringmux::task<> call_from_tasks(const workload& work, tally& results) {
  const std::vector<pool_type> pools = make_pools(work);
  ringmux::scope callers;
  for (std::size_t i = 0; i < work.callers; ++i) callers.spawn(call_repeatedly(pools[i % pools.size()], work, results));
  co_await callers.join();
}

void call_from_threads(const workload& work, tally& results) {
  const ringmux::runtime runtime;
  const std::vector<pool_type> pools = make_pools(work, runtime);
  std::vector<tally> parts(work.callers, tally(work));
  std::vector<std::jthread> callers;
  callers.reserve(work.callers);
  for (std::size_t i = 0; i < work.callers; ++i) {
    callers.emplace_back([&, i] {
      for (ringmux::time_point started = clock_type::now(); started < work.end;)
        started = parts[i].record(pools[i % pools.size()].call(work.body).get(), started);
    });
  }
  callers.clear();
  for (const tally& part : parts) results.add(part);
}

void call_from_one_thread(const workload& work, tally& results) {
  const ringmux::runtime runtime;
  const std::vector<pool_type> pools = make_pools(work, runtime);
  std::deque<std::pair<ringmux::future<ringmux::result<ringmux::bytes>>, ringmux::time_point>> in_flight;
  ringmux::time_point now = clock_type::now();
  for (std::size_t i = 0; now < work.end || !in_flight.empty(); ++i) {
    if (now < work.end) in_flight.emplace_back(pools[i % pools.size()].call(work.body), now);
    if (now < work.end && in_flight.size() < work.callers) continue;
    now = results.record(in_flight.front().first.get(), in_flight.front().second);
    in_flight.pop_front();
  }
}

ringmux::task<> echo(std::string address, ringmux::tls tls) {
  const auto server =
      ringmux::serve<ringmux::seq>(address, [](ringmux::bytes request) { return request; }, {.tls = tls});
  co_await ringmux::sleep(ringmux::forever);
}

}  // namespace

int main(int argc, char** argv) {
  const std::span<char*> all(argv, static_cast<std::size_t>(argc));
  std::vector<std::string> words(all.begin() + 1, all.end());
  std::string certificate;
  std::string key;
  if (words.size() >= 2 && words[0] == "--tls") {
    certificate = words[1] + "/server.pem";
    key = words[1] + "/server.key";
    words.erase(words.begin(), words.begin() + 2);
  }
  std::string mode;
  if (!words.empty() && words.front().starts_with("--")) {
    mode = words.front();
    words.erase(words.begin());
  }
  const bool known_mode = mode.empty() || mode == "--threads" || mode == "--one-thread";
  const bool is_server = words.size() == 2 && words[0] == "server";
  if (!known_mode || (!is_server && (words.size() != 6 || words[0] != "client"))) {
    fmt::print(stderr,
               "usage: echo_peer [--tls DIRECTORY] [--threads | --one-thread] "
               "server PORT | client PORT CALLERS CHANNELS BYTES SECONDS\n");
    return 2;
  }
  const std::string address = "127.0.0.1:" + words[1];
  ringmux::tls tls;
  if (!certificate.empty())
    tls = is_server ? ringmux::tls::server({.certificate = certificate, .key = key})
                    : ringmux::tls::client({.roots = certificate});
  if (is_server) {
    ringmux::run({.cores = 1}, echo(address, tls));
    return 0;
  }

  constexpr auto warm_up = 1s;
  fmt::print("{{\"warm_up_s\":{}}}\n", warm_up.count());
  std::fflush(stdout);
  const ringmux::time_point begin = clock_type::now() + warm_up;
  const workload work{.address = address,
                      .callers = std::stoul(words[2]),
                      .channels = std::stoul(words[3]),
                      .body = std::string(std::stoul(words[4]), 'x'),
                      .begin = begin,
                      .end = begin + ringmux::duration(std::chrono::duration<double>(std::stod(words[5]))),
                      .tls = tls};
  tally results(work);
  if (mode == "--threads") {
    call_from_threads(work, results);
  } else if (mode == "--one-thread") {
    call_from_one_thread(work, results);
  } else {
    ringmux::run({.cores = 1}, call_from_tasks(work, results));
  }
  results.print();
}

// Pools of several endpoints, in the simulation: balancing, ejection, keys, retries, hedges and changing endpoints.
#include <algorithm>
#include <map>
#include <ringmux/testing/simulation.hpp>
#include <set>

#include "client/key_hash.hpp"
#include "support/observe.hpp"

using namespace support;
using ringmux::duration;
using ringmux::testing::simulation;

namespace {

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

double milliseconds_at(std::vector<record> records, double share) {
  std::ranges::sort(records, {}, [](const record& each) { return each.latency.count(); });
  const auto at = static_cast<std::size_t>(share * static_cast<double>(records.size()));
  return static_cast<double>(records.at(at).latency.count()) / 1e6;
}

std::ptrdiff_t count_of(const std::vector<record>& records, std::string_view wanted) {
  return std::ranges::count_if(records, [wanted](const record& each) { return outcome(each.reply) == wanted; });
}

std::ptrdiff_t failures(const std::vector<record>& records) {
  return std::ranges::count_if(records, [](const record& each) { return !each.reply; });
}

void simulate(const std::function<task<>(simulation&)>& test) {
  ringmux::testing::for_each_seed(1, [&](std::uint64_t seed) {
    simulation simulated({.seed = seed});
    ringmux::run(one_core, [&] { return test(simulated); });
  });
}

/// Which endpoint answers each of 300 keys.
task<std::string> owners(const ringmux::pool<seq>& pool) {
  std::string answers;
  for (int i = 0; i < 300; ++i) {
    const std::string key = fmt::format("user-{}", i);
    const auto reply = co_await pool.call("a", {.key = key});
    answers += reply->view();
  }
  co_return answers;
}

}  // namespace

TEST_CASE("equal endpoints share the calls, and a slower one gets fewer") {
  simulate([](simulation&) -> task<> {
    fleet three;
    const auto equal = co_await three.load(1500ms);
    for (const char* each : {"1", "2", "3"}) CHECK(count_of(equal, each) > 400);
    three.replicas[0].delay = 3ms;
    const auto unequal = co_await three.load(1500ms);
    CHECK(count_of(unequal, "1") > 0);
    CHECK(count_of(unequal, "1") < 250);
  });
}

TEST_CASE("killing one of three endpoints fails only the calls already sent to it, and no idempotent call") {
  for (const bool idempotent : {false, true}) {
    simulate([idempotent](simulation&) -> task<> {
      fleet three;
      for (replica& each : three.replicas) each.delay = 20ms;
      ringmux::scope killer;
      killer.spawn([&]() -> task<> {
        co_await ringmux::sleep(1s);
        three.replicas[1].server.reset();
      });
      const auto records = co_await three.load(2s, idempotent);
      CHECK(failures(records) == count_of(records, "disconnected sent"));
      CHECK(failures(records) <= (idempotent ? 0 : 15));
      CHECK((idempotent ? three.pool.stats().retries : static_cast<std::uint64_t>(failures(records))) > 0);
      if (!idempotent) CHECK(three.requests() <= records.size());
      for (const record& each : records)
        if (!each.reply)
          CHECK(three.replicas[0].seen.count(each.request) + three.replicas[2].seen.count(each.request) == 0);
    });
  }
}

TEST_CASE("with one endpoint a hundred times slower, p99 is back within twice its figure in five seconds") {
  simulate([](simulation&) -> task<> {
    fleet three;
    const double healthy = milliseconds_at(co_await three.load(1s), 0.99);
    three.replicas[2].delay = 130ms;
    const auto at_first = co_await three.load(1s);
    const auto soon = co_await three.load(4s);
    MESSAGE("p99 in ms: ", healthy, " healthy, ", milliseconds_at(at_first, 0.99), " in the first second, ",
            milliseconds_at(soon, 0.99), " after it");
    CHECK(milliseconds_at(soon, 0.99) <= 2 * healthy);
    CHECK(three.pool.stats().endpoints.at(2).ejections > 0);

    three.replicas[2].delay = 1ms;
    co_await ringmux::sleep(8s);
    const auto recovered = co_await three.load(1s);
    CHECK(count_of(recovered, "3") > 250);
  });
}

TEST_CASE("an endpoint whose calls time out is ejected and probed back in, but never the last") {
  simulate([](simulation&) -> task<> {
    fleet three({.timeout = 50ms});
    three.replicas[0].delay = 1s;
    (void)co_await three.load(500ms);
    const auto ejected = co_await three.load(2s);
    CHECK(failures(ejected) <= 2);

    three.replicas[1].delay = three.replicas[2].delay = 1s;
    const auto all_failing = co_await three.load(500ms);
    CHECK(count_of(all_failing, "timed_out sent") == 500);
    const ringmux::client_stats stats = three.pool.stats();
    CHECK(std::ranges::count(stats.endpoints, 0U, &ringmux::endpoint_stats::ejections) == 1);

    for (replica& each : three.replicas) each.delay = 1ms;
    co_await ringmux::sleep(8s);
    const auto back = co_await three.load(1s);
    for (const char* each : {"1", "2", "3"}) CHECK(count_of(back, each) > 200);
  });
}

TEST_CASE("hedging cuts p99.9 tenfold against servers that stall one call in 200, for under 5% more requests") {
  std::array<double, 2> tail{};
  for (const bool hedged : {false, true}) {
    simulate([&](simulation&) -> task<> {
      fleet three({.retries = {.hedge_after = hedged ? duration(5ms) : ringmux::forever}});
      for (replica& each : three.replicas) each.stall_every = 200;
      const auto records = co_await three.load(4s, true);
      tail.at(hedged ? 1 : 0) = milliseconds_at(records, 0.999);
      MESSAGE("p99.9 of ", tail.at(hedged ? 1 : 0), " ms with ", three.requests(), " requests for 4000 calls");
      CHECK(failures(records) == 0);
      CHECK(three.requests() < 4200);
      CHECK(three.pool.stats().hedges == three.requests() - 4000);
      CHECK(three.pool.stats().in_flight == 0);
    });
  }
  CHECK(tail[1] * 10 <= tail[0]);
}

TEST_CASE("a call that is not idempotent is never hedged, and one that is ends once, by its deadline") {
  simulate([](simulation&) -> task<> {
    fleet three({.timeout = 30ms, .retries = {.hedge_after = 5ms}});
    (void)co_await three.load(100ms);
    for (replica& each : three.replicas) each.delay = 1s;
    const auto plain = co_await three.load(5ms);
    CHECK(three.requests() == 105);
    const auto hedged = co_await three.load(5ms, true);
    CHECK(count_of(hedged, "timed_out sent") == 5);
    CHECK(milliseconds_at(hedged, 0.99) < 31);
    CHECK(three.pool.stats().in_flight == 0);
  });
}

TEST_CASE("with all endpoints failing, retries add at most 20%") {
  const captured_log log;
  simulate([](simulation&) -> task<> {
    fleet three({.backoff = {.longest = 10ms}});
    (void)co_await three.load(3s, true);
    for (replica& each : three.replicas) each.hangs_up = true;
    const auto records = co_await three.load(5s, true);
    MESSAGE(three.pool.stats().retries, " retries for 5000 calls");
    CHECK(count_of(records, "disconnected sent") == 5000);
    CHECK(three.pool.stats().retries > 100);
    CHECK(three.pool.stats().retries <= 1000);
  });
}

TEST_CASE("a rolling restart with draining loses no idempotent call") {
  simulate([](simulation&) -> task<> {
    fleet three;
    int restarted = 0;
    ringmux::scope restarter;
    restarter.spawn([&]() -> task<> {
      for (replica& each : three.replicas) {
        co_await ringmux::sleep(600ms);
        const result<> drained = co_await each.server->drain();
        each.server.reset();
        co_await ringmux::sleep(200ms);
        each.start();
        restarted += drained ? 1 : 0;
      }
    });
    const auto records = co_await three.load(3s, true);
    CHECK(restarted == 3);
    CHECK(failures(records) == 0);
  });
}

TEST_CASE("a key stays with its endpoint, and only a dead endpoint's keys move") {
  simulate([](simulation&) -> task<> {
    fleet three;
    const std::string before = co_await owners(three.pool);
    for (const char each : {'1', '2', '3'}) CHECK(std::ranges::count(before, each) > 70);
    const ringmux::pool<seq> in_another_order{{"10.0.0.3:80", "10.0.0.1:80", "10.0.0.2:80"}};
    const std::string elsewhere = co_await owners(in_another_order);
    CHECK(elsewhere == before);

    three.replicas[0].server.reset();
    co_await ringmux::sleep(10ms);
    const std::string without = co_await owners(three.pool);
    CHECK(std::ranges::equal(before, without, [](char was, char is) { return was == '1' ? is != '1' : is == was; }));

    three.replicas[0].start();
    co_await ringmux::sleep(2s);
    const std::string after = co_await owners(three.pool);
    CHECK(after == before);
  });
}

TEST_CASE("the hash of keys is the same in every release") {
  // The published values of SplitMix64 for the seed 0, and of FNV-1a for "a".
  CHECK(ringmux::detail::mixed(0x9e3779b97f4a7c15) == 0xe220a8397b1dcdaf);
  CHECK(ringmux::detail::hash_of("a") == ringmux::detail::mixed(0xaf63dc4c8601ec8c));
}

TEST_CASE("keyed calls that wait for a busy endpoint hold up no others") {
  simulate([](simulation&) -> task<> {
    fleet three({.channels = 1, .timeout = 100ms, .max_in_flight = 2});
    const std::string owner = co_await owners(three.pool);
    three.replicas[0].delay = 1s;
    const std::string stuck_key = fmt::format("user-{}", owner.find('1'));
    const std::string free_key = fmt::format("user-{}", owner.find('2'));
    std::vector<future<result<bytes>>> stuck(5);
    for (auto& each : stuck) each = three.pool.call("a", {.key = stuck_key});
    const auto other = co_await three.pool.call("a", {.timeout = 10ms, .key = free_key});
    CHECK(outcome(other) == "2");
    CHECK(three.pool.stats().queued == 3);
    const auto ended = co_await ringmux::all(stuck);
    CHECK(outcome(ended.back()) == "timed_out");
  });
}

TEST_CASE("a removed endpoint finishes its calls and gets no more, and an added one gets its share") {
  simulate([](simulation&) -> task<> {
    fleet three;
    three.pool.set_endpoints({});
    const auto none = co_await three.pool.call("a");
    CHECK(none.error().cause() == "the pool has no endpoints");

    three.pool.set_endpoints("10.0.0.1:80");
    three.replicas[0].delay = 100ms;
    auto under_way = three.pool.call("a");
    co_await ringmux::sleep(10ms);
    three.pool.set_endpoints({"10.0.0.2:80", "10.0.0.3:80"});
    const auto records = co_await three.load(300ms);
    CHECK(outcome(under_way.take()) == "1");
    CHECK(count_of(records, "2") + count_of(records, "3") == 300);
    CHECK(three.replicas[0].server->connections() == 0);
    const ringmux::client_stats stats = three.pool.stats();
    CHECK(stats.endpoints.size() == 2);
    CHECK(stats.calls == 302);
  });
}

TEST_CASE("the addresses of a name are endpoints, and it is looked up again from time to time") {
  simulate([](simulation& simulated) -> task<> {
    fleet three;
    three.pool.set_endpoints(ringmux::endpoints::behind_name("service:80", 1s));
    const auto unknown = co_await three.pool.call("a");
    CHECK(contains(unknown.error().message(), "cannot look up service"));

    simulated.set_name("service", {"10.0.0.1", "10.0.0.2"});
    co_await ringmux::sleep(3s);
    const auto first = co_await three.load(300ms);
    CHECK(count_of(first, "1") + count_of(first, "2") == 300);
    CHECK(count_of(first, "1") > 50);

    simulated.set_name("service", {"10.0.0.3"});
    const auto changing = co_await three.load(1200ms);
    CHECK(failures(changing) == 0);
    simulated.set_name("service", {});
    const auto kept = co_await three.load(1500ms);
    CHECK(count_of(kept, "3") == 1500);
  });
}

TEST_CASE("connections are replaced at their longest age, with jitter, and no call fails for it") {
  simulate([](simulation&) -> task<> {
    fleet three({.max_connection_age = 500ms});
    const auto records = co_await three.load(2100ms);
    CHECK(failures(records) == 0);
    for (const ringmux::endpoint_stats& each : three.pool.stats().endpoints) {
      CHECK(each.connections_closed >= 4);
      CHECK(each.connections_closed <= 6);
    }
  });
}

TEST_CASE("a lease from a pool of several endpoints is one connection, to one that is up") {
  simulate([](simulation&) -> task<> {
    fleet three;
    three.replicas[0].server.reset();
    for (int round = 0; round < 10; ++round) {
      const auto own = co_await three.pool.lease();
      std::set<std::string> answers;
      for (int i = 0; i < 10; ++i) {
        const auto reply = co_await own->call("a");
        answers.insert(reply->str());
      }
      CHECK(answers.size() == 1);
      CHECK(own->stats().connections_opened == 1);
    }
  });
}

TEST_CASE("a lease keeps away from an endpoint that the pool has ejected, unless all others refuse") {
  simulate([](simulation&) -> task<> {
    fleet three({.timeout = 50ms});
    three.replicas[0].delay = 1s;
    (void)co_await three.load(300ms);
    three.replicas[0].delay = 1ms;
    const auto endpoints_of_leases = [&]() -> task<std::string> {
      std::set<char> answers;
      for (int round = 0; round < 30; ++round) {
        const auto own = co_await three.pool.lease();
        const auto reply = co_await own->call("a");
        answers.insert(reply->view().at(0));
      }
      co_return std::string(answers.begin(), answers.end());
    };
    const std::string while_ejected = co_await endpoints_of_leases();
    CHECK(while_ejected == "23");

    three.replicas[1].server.reset();
    three.replicas[2].server.reset();
    const std::string alone = co_await endpoints_of_leases();
    CHECK(alone == "1");

    three.replicas[1].start();
    co_await ringmux::sleep(1s);
    const std::string once_due = co_await endpoints_of_leases();
    CHECK(once_due == "12");
  });
}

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

TEST_CASE("an endpoint that fails fast is ejected, but none is for requests that all of them refuse") {
  struct ask_number {
    using reply = bool;
    static void write(ringmux::writer& out) { out.write("a"); }
    static result<bool> read_reply(ringmux::reader& in) {
      if (in.peek() == "0") return ringmux::error(errc::rejected, "loading");
      return true;
    }
  };
  for (const bool all_refuse : {false, true}) {
    simulate([all_refuse](simulation&) -> task<> {
      fleet three;
      three.replicas[0].delay = 0ms;
      for (replica& each : three.replicas) each.number = all_refuse || each.number == 1 ? 0 : each.number;
      int failed = 0;
      for (int i = 0; i < 500; ++i) {
        const result<bool> reply = co_await three.pool.call(ask_number());
        failed += reply ? 0 : 1;
      }
      CHECK((all_refuse || failed < 20));
      CHECK(three.pool.stats().ejections == (all_refuse ? 0 : 1));
    });
  }
}

TEST_CASE("a call whose connection is lost lives on in its hedge") {
  simulate([](simulation&) -> task<> {
    fleet three({.retries = {.most = 0, .hedge_after = 20ms}});
    (void)co_await three.load(100ms);
    for (replica& each : three.replicas) each.delay = 100ms;
    auto call = three.pool.call("hedged", {.idempotent = true});
    co_await ringmux::sleep(10ms);
    replica& first =
        *std::ranges::find_if(three.replicas, [](const replica& each) { return each.seen.contains("hedged"); });
    co_await ringmux::sleep(20ms);
    first.server.reset();
    const auto reply = co_await call;
    CHECK(reply.has_value());
    CHECK(three.requests() == 102);
  });
}

TEST_CASE("hedging does not hide a hung endpoint from ejection") {
  simulate([](simulation&) -> task<> {
    fleet three({.retries = {.hedge_after = 5ms}});
    (void)co_await three.load(300ms, true);
    three.replicas[0].delay = 1h;
    (void)co_await three.load(500ms, true);
    CHECK(three.pool.stats().endpoints.at(0).ejections == 1);
  });
}

TEST_CASE("a new pool or lease finds the one endpoint that is there among those that are gone without a word") {
  simulate([](simulation& simulated) -> task<> {
    const fleet three;
    simulated.inject("10.0.0.1:80", ringmux::testing::fault::partition);
    simulated.inject("10.0.0.2:80", ringmux::testing::fault::partition);
    for (int round = 0; round < 10; ++round) {
      const ringmux::pool<seq> cold{{"10.0.0.1:80", "10.0.0.2:80", "10.0.0.3:80"}, {.timeout = 1s}};
      const auto reply = co_await cold.call("a");
      const auto own = co_await cold.lease();
      CHECK(outcome(reply) + outcome(own) == "3ok");
    }
  });
}

TEST_CASE("a slow call on a connection that is past its age holds up no others") {
  simulate([](simulation&) -> task<> {
    fleet three({.channels = 1, .timeout = 500ms, .max_connection_age = 1s});
    three.pool.set_endpoints("10.0.0.1:80");
    three.replicas[0].delay = 3s;
    auto slow = three.pool.call("slow", 5s);
    co_await ringmux::sleep(10ms);
    three.replicas[0].delay = 1ms;
    const auto records = co_await three.load(1700ms);
    CHECK(failures(records) == 0);
    const auto reply = co_await slow;
    CHECK(outcome(reply) == "1");
  });
}

TEST_CASE("a pool that is given a name leaves its old endpoints, even while the name does not resolve") {
  simulate([](simulation&) -> task<> {
    fleet three;
    (void)co_await three.load(10ms);
    three.pool.set_endpoints(ringmux::endpoints::behind_name("unknown:80"));
    const auto reply = co_await three.pool.call("a");
    CHECK(outcome(reply) == "unreachable");
  });
}

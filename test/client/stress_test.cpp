// Threads and tasks that call, cancel, drop futures and destroy pools and channels at random moments.
#include <random>
#include <thread>

#include "support/observe.hpp"

using namespace support;

namespace {

/// The current pool and channel. Whoever is last to use a replaced one destroys it, on whichever thread that is.
class clients {
 public:
  clients(const ringmux::runtime& runtime, std::string address) : runtime_(runtime), address_(std::move(address)) {
    replace(0);
    replace(1);
  }

  void replace(unsigned choice) {
    struct relay {
      static bytes outbound(bytes frame) { return frame; }
    };
    ringmux::pipeline stages;
    if (choice % 3 == 0) stages.emplace_back(ringmux::offload{relay{}});
    std::shared_ptr<const ringmux::detail::basic_client<seq>> made;
    if (choice % 2 == 0) {
      made = std::make_shared<ringmux::pool<seq>>(
          runtime_, address_,
          ringmux::pool_options{.max_in_flight = 8, .max_queued_calls = 64, .pipeline = stages, .cores = choice % 4});
    } else {
      made = std::make_shared<ringmux::channel<seq>>(runtime_, address_, ringmux::channel_options{.pipeline = stages});
    }
    const std::scoped_lock lock(mutex_);
    std::swap(current_.at(choice % 2), made);
  }

  [[nodiscard]] auto pick(unsigned choice) {
    const std::scoped_lock lock(mutex_);
    return current_.at(choice % 2);
  }

 private:
  const ringmux::runtime& runtime_;
  std::string address_;
  std::mutex mutex_;
  std::array<std::shared_ptr<const ringmux::detail::basic_client<seq>>, 2> current_;
};

struct open_call {
  future<result<bytes>> reply;
  std::string token;
};

/// Counts every call out and in. Calls are handed around, so that one thread ends what another began.
class ledger {
 public:
  void step(std::mt19937& random, clients& targets) {
    const auto choice = static_cast<unsigned>(random());
    if (choice % 101 == 0) return targets.replace(choice / 101);
    std::string token = std::to_string(made_++) + std::string(choice % 40, '.');
    const ringmux::duration timeout = choice % 5 == 0 ? ringmux::duration(100us) : ringmux::duration(1h);
    open_call call{targets.pick(choice / 7)->call(token, timeout), std::move(token)};
    if (random() % 2 == 0) {
      const std::scoped_lock lock(mutex_);
      std::swap(call, parked_);
    }
    if (random() % 4 == 0) call.reply.cancel();
    if (random() % 8 == 0) return drop(std::move(call));
    finish(std::move(call));
  }

  void end(const result<bytes>& reply, const std::string& token) {
    if (reply) ++(*reply == token ? right_ : wrong_);
    ++ended_;
  }

  void check() {
    finish(std::move(parked_));
    CHECK(eventually([this] { return ended_ + dropped_ == made_; }));
    CHECK(wrong_ == 0);
    CHECK(right_ > 0);
  }

  open_call begin_awaited(clients& targets, unsigned choice) {
    std::string token = std::to_string(made_++);
    return {targets.pick(choice)->call(token), std::move(token)};
  }

 private:
  void drop(open_call call) { dropped_ += call.reply.valid() ? 1 : 0; }

  void finish(open_call call) {
    if (call.reply.valid())
      call.reply.then([this, token = std::move(call.token)](const result<bytes>& reply) { end(reply, token); });
  }

  std::atomic<int> made_ = 0;
  std::atomic<int> ended_ = 0;
  std::atomic<int> dropped_ = 0;
  std::atomic<int> right_ = 0;
  std::atomic<int> wrong_ = 0;
  std::mutex mutex_;
  open_call parked_;
};

constexpr int steps = 2000;

task<> churn(ledger& calls, clients& targets, unsigned seed) {
  std::mt19937 random(seed);
  for (int step = 0; step < steps; ++step) {
    calls.step(random, targets);
    if (step % 8 != 0) continue;
    open_call call = calls.begin_awaited(targets, static_cast<unsigned>(random()));
    const auto reply = co_await call.reply;
    calls.end(reply, call.token);
  }
}

}  // namespace

TEST_CASE("every call ends exactly once, with its own reply or an error, whatever other threads do") {
  const captured_log log;
  const ringmux::runtime serving;
  const auto server = echo_server(serving);
  for (unsigned seed = 0; seed < 3; ++seed) {
    CAPTURE(seed);
    ledger calls;
    {
      ringmux::runtime runtime{two_cores};
      clients targets(runtime, server.address());
      std::array tasks{runtime.spawn(churn(calls, targets, 10 * seed), 0),
                       runtime.spawn(churn(calls, targets, (10 * seed) + 1), 1)};
      std::vector<std::jthread> threads;
      for (unsigned thread = 2; thread < 5; ++thread)
        threads.emplace_back([&, thread] {
          std::mt19937 random((10 * seed) + thread);
          for (int step = 0; step < steps; ++step) {
            calls.step(random, targets);
            if (step % 8 != 0) continue;
            open_call call = calls.begin_awaited(targets, thread);
            calls.end(call.reply.get(), call.token);
          }
        });
      for (auto& each : tasks) each.get();
    }
    calls.check();
  }
}

TEST_CASE("a runtime can be dropped while threads are calling through its pool") {
  const ringmux::runtime serving;
  const auto server = echo_server(serving);
  for (int round = 0; round < 20; ++round) {
    auto runtime = std::make_unique<ringmux::runtime>(two_cores);
    const ringmux::pool<seq> pool{*runtime, server.address(), {.timeout = 1h}};
    std::atomic<int> replies = 0;
    std::atomic<int> cancelled = 0;
    {
      std::vector<std::jthread> threads;
      threads.reserve(3);
      for (int thread = 0; thread < 3; ++thread)
        threads.emplace_back([&] {
          result<bytes> reply = pool.call("a").get();
          for (; reply; reply = pool.call("a").get()) ++replies;
          cancelled += reply.error().kind() == errc::cancelled ? 1 : 0;
        });
      while (replies < round) std::this_thread::yield();
      runtime.reset();
    }
    CHECK(cancelled == 3);
  }
}

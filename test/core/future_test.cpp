// Futures, from tasks, plain threads, callbacks and other libraries' coroutines.
#include <deque>
#include <thread>

#include "support/observe.hpp"

using namespace support;

namespace {

/// The least that a coroutine library is.
struct foreign_coroutine {
  struct promise_type {
    foreign_coroutine get_return_object() const noexcept { return {}; }
    std::suspend_never initial_suspend() const noexcept { return {}; }
    std::suspend_never final_suspend() const noexcept { return {}; }
    void return_void() const noexcept {}
    void unhandled_exception() const noexcept { std::terminate(); }
  };
};

/// Runs functions on the thread that calls `run_one`.
class manual_executor {
 public:
  void execute(std::function<void()> function) const {
    const std::scoped_lock lock(queue_->mutex);
    queue_->functions.push_back(std::move(function));
  }

  void run_one() const {
    std::function<void()> next;
    REQUIRE(eventually([&] {
      const std::scoped_lock lock(queue_->mutex);
      if (queue_->functions.empty()) return false;
      next = std::move(queue_->functions.front());
      queue_->functions.pop_front();
      return true;
    }));
    next();
  }

 private:
  struct queue {
    std::mutex mutex;
    std::deque<std::function<void()>> functions;
  };
  std::shared_ptr<queue> queue_ = std::make_shared<queue>();
};

foreign_coroutine await_and_report(future<int> awaited, ringmux::promise<std::thread::id> resumed_on) {
  const int value = co_await awaited;
  resumed_on.set_value(value == 42 ? std::this_thread::get_id() : std::thread::id());
}

foreign_coroutine await_via(future<int> awaited, manual_executor runner, std::thread::id& resumed_on) {
  const int value = co_await awaited.via(runner);
  if (value == 42) resumed_on = std::this_thread::get_id();
}

/// Gives 42 on the runtime's first core once `gate` opens.
future<int> answer_after(ringmux::runtime& runtime, ringmux::promise<>& gate) {
  return runtime.spawn([opened = gate.get_future()]() mutable -> task<int> {
    co_await opened;
    co_return 42;
  });
}

std::thread::id thread_of(ringmux::runtime& runtime) {
  return runtime.spawn([] { return std::this_thread::get_id(); }).get();
}

}  // namespace

TEST_CASE("get on a reactor's thread is a clear error, not a deadlock") {
  ringmux::run(one_core, [] {
    ringmux::promise<int> never;
    CHECK_THROWS_WITH_AS(never.get_future().get(), doctest::Contains("co_await it"), ringmux::setup_error);
    never.set_value(0);
  });
}

TEST_CASE("a future gives its outcome once") {
  ringmux::promise<int> source;
  future<int> value = source.get_future();
  CHECK_THROWS_AS(value.take(), ringmux::setup_error);
  source.set_value(3);
  CHECK(value.get() == 3);
  CHECK_THROWS_WITH_AS(value.get(), doctest::Contains("once"), ringmux::setup_error);
  CHECK_THROWS_AS(source.set_value(4), ringmux::setup_error);
}

TEST_CASE("a promise refuses an empty exception, and can still be set") {
  ringmux::promise<int> source;
  CHECK_THROWS_AS(source.set_exception(nullptr), ringmux::setup_error);
  source.set_value(3);
  CHECK(source.get_future().get() == 3);
}

TEST_CASE("a promise that is dropped ends its future") {
  auto of_a_result = ringmux::promise<result<>>().get_future();
  auto of_a_number = ringmux::promise<int>().get_future();
  CHECK(outcome(of_a_result.get()) == "cancelled");
  CHECK_THROWS_AS(of_a_number.get(), ringmux::failure);
}

TEST_CASE("a failure that nobody is left to hear is counted and logged") {
  const captured_log log;
  const std::uint64_t before = ringmux::unheard_failures();
  ringmux::runtime runtime;
  runtime.spawn([] { throw std::runtime_error("lost"); });
  CHECK(log.eventually_has("a task threw: lost"));
  CHECK(ringmux::unheard_failures() == before + 1);
}

TEST_CASE("another library's coroutine continues on the reactor that completed the future") {
  ringmux::runtime runtime;
  ringmux::promise<> gate;
  ringmux::promise<std::thread::id> report;
  future<std::thread::id> resumed_on = report.get_future();
  await_and_report(answer_after(runtime, gate), std::move(report));
  gate.set_value();
  CHECK(resumed_on.get() == thread_of(runtime));
}

TEST_CASE("another library's coroutine can choose the executor that continues it") {
  ringmux::runtime runtime;
  const manual_executor runner;
  for (const bool ready_at_once : {false, true}) {
    ringmux::promise<> gate;
    future<int> answer = answer_after(runtime, gate);
    if (ready_at_once) gate.set_value();
    if (ready_at_once) REQUIRE(eventually([&] { return answer.ready(); }));
    std::thread::id resumed_on;
    await_via(std::move(answer), runner, resumed_on);
    if (!ready_at_once) gate.set_value();
    CHECK(resumed_on == std::thread::id());
    runner.run_one();
    CHECK(resumed_on == std::this_thread::get_id());
  }
}

TEST_CASE("a callback runs on the completing reactor, or through the executor that it is given") {
  ringmux::runtime runtime;
  ringmux::promise<> gate;
  ringmux::promise<std::thread::id> report;
  future<std::thread::id> ran_on = report.get_future();
  answer_after(runtime, gate).then([report = std::move(report)](int) mutable {
    report.set_value(std::this_thread::get_id());
  });
  gate.set_value();
  CHECK(ran_on.get() == thread_of(runtime));

  const manual_executor runner;
  std::string heard;
  runtime.spawn([]() -> int { throw std::runtime_error("bang"); }).then(runner, [&](future<int> ready) {
    try {
      ready.take();
    } catch (const std::runtime_error& thrown) {
      heard = thrown.what();
    }
  });
  runner.run_one();
  CHECK(heard == "bang");
}

TEST_CASE("a future made on one core can be awaited on another, which the task then stays on") {
  ringmux::run(two_cores, []() -> task<> {
    const auto server = ringmux::serve<seq>(any_port, echo);
    const ringmux::pool<seq> pool{server.address()};
    for (int round = 0; round < 200; ++round) {
      auto reply = pool.call(std::to_string(round));
      const std::string seen = co_await ringmux::on_core(1, [&]() -> task<std::string> {
        const auto arrived = co_await reply;
        co_return fmt::format("{} on {}", outcome(arrived), ringmux::this_core());
      });
      CHECK(seen == fmt::format("{} on 1", round));
    }
  });
}

TEST_CASE("futures and bytes outlive their runtime") {
  future<result<bytes>> answered;
  future<result<bytes>> unanswered;
  future<> sleeping;
  const std::string body(5000, 'x');
  ringmux::runtime outside;
  const auto silent = ringmux::serve<seq>(outside, any_port, [](const bytes&) {});
  const auto echo = echo_server(outside);
  {
    ringmux::runtime runtime;
    const ringmux::pool<seq> quiet{runtime, silent.address()};
    const ringmux::pool<seq> loud{runtime, echo.address()};
    runtime.spawn([&] { unanswered = quiet.call("a"), answered = loud.call(body); }).get();
    sleeping = runtime.spawn([]() -> task<> { co_await ringmux::sleep(1h); });
    REQUIRE(eventually([&] { return answered.ready(); }));
  }
  CHECK(outcome(answered.get()) == body);
  CHECK(unanswered.get().error().kind() == errc::cancelled);
  CHECK_THROWS_AS(sleeping.get(), ringmux::failure);
}

TEST_CASE("callbacks and other libraries' coroutines that retry at once on a reactor still yield") {
  ringmux::run(one_core, []() -> task<> {
    bool stop = false;
    int ended = 0;
    const auto at_once = [] {
      ringmux::promise<> ready;
      ready.set_value();
      return ready.get_future();
    };
    std::function<void()> retry = [&] { stop ? void(++ended) : at_once().then(retry); };
    const auto loop = [&]() -> foreign_coroutine {
      for (bool again = true; again; again = !stop) co_await at_once();
      ++ended;
    };
    retry();
    loop();
    co_await ringmux::sleep(5ms);
    stop = true;
    co_await ringmux::sleep(1ms);
    CHECK(ended == 2);
  });
}

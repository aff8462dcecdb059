// Tasks, scopes, and the ways of combining them.
#include "support/observe.hpp"

using namespace support;

namespace {

task<int> one() { co_return 1; }

task<int> after(ringmux::duration wait, int value) {
  co_await ringmux::sleep(wait);
  co_return value;
}

task<int> throw_after(ringmux::duration wait) {
  co_await ringmux::sleep(wait);
  throw std::runtime_error("bang");
}

/// Waits for ever, and holds `token` until it is destroyed.
task<int> hold([[maybe_unused]] std::shared_ptr<int> token) {
  co_await ringmux::sleep(ringmux::forever);
  co_return 0;
}

template <class Work>
task<std::string> what_is_thrown(Work work) {
  try {
    static_cast<void>(co_await work);
  } catch (const std::exception& thrown) {
    co_return thrown.what();
  }
  co_return "nothing";
}

}  // namespace

TEST_CASE("a million awaits that finish at once do not grow the stack, and let other tasks run") {
  ringmux::run(one_core, []() -> task<> {
    bool other_ran = false;
    ringmux::scope scope;
    scope.spawn([&] { other_ran = true; });
    int sum = 0;
    for (int i = 0; i < 1'000'000; ++i) sum += co_await one();
    CHECK(sum == 1'000'000);
    CHECK(other_ran);
  });
}

TEST_CASE("a coroutine lambda's captures live as long as its coroutine") {
  const auto remembering = [](std::string text, std::string& into) {
    return [text = std::move(text), &into]() -> task<> {
      co_await ringmux::sleep(1ms);
      into = text;
    };
  };
  const std::string text(100, 'x');
  std::string by_run;
  std::string by_scope;
  std::string by_runtime;
  ringmux::run(one_core, remembering(text, by_run));
  ringmux::run(one_core, [&]() -> task<> {
    ringmux::scope scope;
    scope.spawn(remembering(text, by_scope));
    co_await scope.join();
  });
  ringmux::runtime runtime;
  runtime.spawn(remembering(text, by_runtime)).get();
  CHECK(by_run == text);
  CHECK(by_scope == text);
  CHECK(by_runtime == text);
}

TEST_CASE("a spawned task's exception reaches join, which cancels the others") {
  ringmux::run(one_core, []() -> task<> {
    const auto token = std::make_shared<int>();
    ringmux::scope scope;
    scope.spawn(hold(token));
    scope.spawn(throw_after(1ms));
    const std::string thrown = co_await what_is_thrown(scope.join());
    CHECK(thrown == "bang");
    CHECK(token.use_count() == 1);
  });
}

TEST_CASE("the exception of a task that is never joined reaches run") {
  const captured_log log;
  const auto app = []() -> task<> {
    ringmux::scope scope;
    scope.spawn(throw_after(0ms));
    while (!scope.empty()) co_await ringmux::yield();
  };
  CHECK_THROWS_WITH(ringmux::run(one_core, app), "bang");
  CHECK(contains(log.text(), "bang"));
}

TEST_CASE("dropping a scope destroys its tasks, started or not, also from another thread") {
  const auto token = std::make_shared<int>();
  ringmux::runtime runtime;
  auto scope = std::make_unique<ringmux::scope>();
  runtime
      .spawn([&] {
        ringmux::scope unstarted;
        unstarted.spawn(hold(token));
        scope->spawn(hold(token));
      })
      .get();
  CHECK(token.use_count() == 2);
  CHECK_THROWS_AS(scope->spawn(one()), ringmux::setup_error);
  scope.reset();
  CHECK(token.use_count() == 1);
}

TEST_CASE("a task may cancel or drop its own scope") {
  ringmux::run(one_core, []() -> task<> {
    const auto token = std::make_shared<int>();
    for (const bool drop : {false, true}) {
      auto scope = std::make_unique<ringmux::scope>();
      int steps = 0;
      scope->spawn(hold(token));
      scope->spawn([&]() -> task<> {
        if (drop) scope.reset();
        if (!drop) scope->cancel();
        ++steps;
        co_await ringmux::yield();
        ++steps;
      });
      co_await ringmux::sleep(2ms);
      CHECK(steps == 1);
      CHECK(token.use_count() == 1);
    }
  });
}

TEST_CASE("all gives every value, of a pack or a range") {
  ringmux::run(one_core, []() -> task<> {
    ringmux::promise<std::string> source;
    source.set_value("text");
    const auto values = co_await ringmux::all(after(2ms, 1), source.get_future(), ringmux::sleep(1ms));
    CHECK(std::get<0>(values) == 1);
    CHECK(std::get<1>(values) == "text");

    std::vector<task<int>> range;
    range.reserve(3);
    for (int i = 0; i < 3; ++i) range.push_back(after(std::chrono::milliseconds(3 - i), i));
    const std::vector<int> in_order = co_await ringmux::all(range);
    CHECK(fmt::format("{}{}{}", in_order.at(0), in_order.at(1), in_order.at(2)) == "012");
    range.clear();
    const std::vector<int> none = co_await ringmux::all(range);
    CHECK(none.empty());
  });
}

TEST_CASE("all throws the first exception, and cancels the rest") {
  ringmux::run(one_core, []() -> task<> {
    const auto token = std::make_shared<int>();
    const std::string thrown = co_await what_is_thrown(ringmux::all(hold(token), throw_after(1ms)));
    CHECK(thrown == "bang");
    CHECK(token.use_count() == 1);
  });
}

TEST_CASE("race gives the first to end, and cancels the rest") {
  ringmux::run(one_core, []() -> task<> {
    const auto token = std::make_shared<int>();
    const auto first = co_await ringmux::race(hold(token), after(1ms, 5), ringmux::sleep(1h));
    CHECK(std::get<1>(first) == 5);
    CHECK(token.use_count() == 1);

    std::vector<task<int>> range;
    range.push_back(hold(token));
    range.push_back(one());
    range.push_back(one());
    const ringmux::winner<int> won = co_await ringmux::race(range);
    CHECK(won.index == 1);
    range.clear();
    const std::string thrown = co_await what_is_thrown(ringmux::race(range));
    CHECK(contains(thrown, "empty"));
  });
}

TEST_CASE("a deadline around a task cancels it, and does not claim that nothing was sent") {
  ringmux::run(one_core, []() -> task<> {
    const auto token = std::make_shared<int>();
    const auto started = ringmux::now();
    const result<int> late = co_await ringmux::with_deadline(5ms, hold(token));
    CHECK(ringmux::now() - started >= 5ms);
    CHECK(outcome(late) == "timed_out sent");
    CHECK(late.error().message() == "timed out after 5ms");
    CHECK(token.use_count() == 1);
    const result<int> in_time = co_await ringmux::with_deadline(1h, one());
    CHECK(*in_time == 1);
  });
}

TEST_CASE("a deadline lets through what its work throws, and an outcome that came before it was judged") {
  ringmux::run(one_core, []() -> task<> {
    ringmux::promise<int> broken;
    broken.set_exception(std::make_exception_ptr(std::runtime_error("bang")));
    const std::string thrown = co_await what_is_thrown(ringmux::with_deadline(1h, broken.get_future()));
    CHECK(thrown == "bang");

    ringmux::promise<int> just_in_time;
    ringmux::scope setter;
    setter.spawn([&] {
      std::this_thread::sleep_for(2ms);
      just_in_time.set_value(7);
    });
    const result<int> given = co_await ringmux::with_deadline(0ms, just_in_time.get_future());
    CHECK(given.value_or(0) == 7);
  });
}

TEST_CASE("a crowd of tasks goes on in the order of waking, without those that were cancelled meanwhile") {
  ringmux::run(one_core, []() -> task<> {
    constexpr std::size_t count = 20'000;
    std::vector<ringmux::promise<bytes>> promises(count);
    std::vector<std::size_t> woken;
    std::array<ringmux::scope, 2> by_parity;
    const auto wait = [&](std::size_t number) -> task<> {
      const bytes text = co_await promises[number].get_future();
      woken.push_back(std::stoul(text.str()));
      if (woken.size() == count / 2) by_parity[1].cancel();
    };
    for (std::size_t i = 0; i < count; ++i) by_parity[i % 2].spawn(wait(i));
    co_await ringmux::yield();

    std::vector<std::size_t> expected;
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t number = i * 7919 % count;
      promises[number].set_value(fmt::format("{:030}", number));
      if (i < count / 2 || number % 2 == 0) expected.push_back(number);
    }
    co_await by_parity[0].join();
    const bool as_expected = woken == expected;
    CHECK(as_expected);
  });
}

TEST_CASE("a scope that only its own task keeps alive goes when that is cancelled, or when the runtime stops") {
  for (const bool is_cancelled : {true, false}) {
    const auto token = std::make_shared<int>();
    ringmux::run(one_core, [&]() -> task<> {
      auto shared = std::make_shared<ringmux::scope>();
      ringmux::scope& tasks = *shared;
      tasks.spawn(hold(std::shared_ptr<int>(shared, nullptr)));
      shared.reset();
      tasks.spawn(hold(token));
      co_await ringmux::yield();
      if (is_cancelled) tasks.cancel();
      CHECK(token.use_count() == (is_cancelled ? 1 : 2));
    });
    CHECK(token.use_count() == 1);
  }
}

TEST_CASE("a join ends when its scope is dropped") {
  ringmux::run(one_core, []() -> task<> {
    auto dropped = std::make_unique<ringmux::scope>();
    dropped->spawn(hold(nullptr));
    ringmux::scope other;
    other.spawn([&] { dropped.reset(); });
    const std::string thrown = co_await what_is_thrown(dropped->join());
    CHECK(contains(thrown, "was dropped"));
  });
}

TEST_CASE("a value that has won an inner race is not lost to an outer one") {
  ringmux::run(one_core, []() -> task<> {
    ringmux::promise<int> inner;
    ringmux::promise<int> outer;
    ringmux::scope setter;
    setter.spawn([&]() -> task<> {
      co_await ringmux::sleep(1ms);
      inner.set_value(1);
      outer.set_value(2);
    });
    const auto first = co_await ringmux::race(ringmux::race(inner.get_future(), hold(nullptr)), outer.get_future());
    CHECK(first.index() == 0);
  });
}

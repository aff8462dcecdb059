// Awaiting a call from a coroutine type that knows nothing of ringmux, and choosing where it continues.
#include <coroutine>
#include <functional>
#include <future>
#include <ringmux/ringmux.hpp>
#include <thread>

struct detached {
  struct promise_type {
    detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

/// Stands in for a program's event loop: hands one function to whoever waits for it.
struct main_loop {
  std::promise<std::function<void()>>* next;

  void execute(std::function<void()> function) const { next->set_value(std::move(function)); }
};

const char* this_thread() {
  static const std::thread::id main_thread = std::this_thread::get_id();
  return std::this_thread::get_id() == main_thread ? "the main thread" : "a reactor";
}

detached converse(ringmux::pool<ringmux::seq>& pool, main_loop loop) {
  fmt::print("started on {}\n", this_thread());
  const auto first = co_await pool.call("first");
  fmt::print("{} reply on {}\n", first.value().view(), this_thread());
  const auto second = co_await pool.call("second").via(loop);
  fmt::print("{} reply on {}\n", second.value().view(), this_thread());
}

int main() {
  ringmux::runtime runtime;
  std::promise<void> suspended;
  // Holds the first reply back until the coroutine waits for it: a future that is ready would not suspend it at all.
  const auto echo = [gate = suspended.get_future().share()](ringmux::bytes request) -> ringmux::task<ringmux::bytes> {
    co_await ringmux::blocking([&] { gate.wait(); });
    co_return request;
  };
  auto server = ringmux::serve<ringmux::seq>(runtime, "127.0.0.1:0", echo);
  ringmux::pool<ringmux::seq> pool{runtime, server.address()};

  std::promise<std::function<void()>> next;
  auto posted = next.get_future();
  converse(pool, main_loop{&next});
  suspended.set_value();
  posted.get()();
}

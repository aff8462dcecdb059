// Boost.Asio's coroutines awaiting ringmux's futures.
#include <ringmux/asio.hpp>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <thread>

#include "support/observe.hpp"

using namespace support;
namespace asio = boost::asio;

namespace {

asio::awaitable<void> call(const ringmux::pool<seq>& pool, std::string& seen, std::thread::id& resumed_on) {
  const result<bytes> reply = co_await ringmux::async_wait(pool.call("hello", ringmux::forever));
  seen = reply ? reply->str() : std::string(to_string(reply.error().kind()));
  resumed_on = std::this_thread::get_id();
}

}  // namespace

TEST_CASE("an Asio coroutine gets its reply on its own executor") {
  const ringmux::runtime runtime;
  const auto server = echo_server(runtime);
  const ringmux::pool<seq> pool{runtime, server.address()};
  asio::io_context context;
  std::string seen;
  std::thread::id resumed_on;
  asio::co_spawn(context, call(pool, seen, resumed_on), asio::detached);
  context.run();
  CHECK(seen == "hello");
  CHECK(resumed_on == std::this_thread::get_id());
}

TEST_CASE("Asio's cancellation cancels the call") {
  const ringmux::runtime runtime;
  const auto server = ringmux::serve<seq>(runtime, any_port, [](const bytes&) {});
  const ringmux::pool<seq> pool{runtime, server.address()};
  asio::io_context context;
  asio::cancellation_signal stop;
  std::string seen;
  std::thread::id resumed_on;
  asio::co_spawn(context, call(pool, seen, resumed_on), asio::bind_cancellation_slot(stop.slot(), asio::detached));
  context.poll();
  stop.emit(asio::cancellation_type::terminal);
  context.run();
  CHECK(seen == "cancelled");
}

TEST_CASE("a task's value or exception reaches an Asio handler") {
  ringmux::runtime runtime;
  asio::io_context context;
  int value = 0;
  bool threw = false;
  ringmux::async_wait(runtime.spawn([] { return 5; }),
                      asio::bind_executor(context, [&](const std::exception_ptr&, int given) { value = given; }));
  ringmux::async_wait(
      runtime.spawn([] { throw std::runtime_error("bang"); }),
      asio::bind_executor(context, [&](const std::exception_ptr& thrown) { threw = thrown != nullptr; }));
  context.run();
  CHECK(value == 5);
  CHECK(threw);
}

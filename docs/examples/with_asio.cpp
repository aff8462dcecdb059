// Awaiting a call from a Boost.Asio coroutine, which continues on its own executor.
#include <ringmux/asio.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <ringmux/ringmux.hpp>

boost::asio::awaitable<void> converse(ringmux::pool<ringmux::seq>& pool, boost::asio::io_context& context) {
  const auto reply = co_await ringmux::async_wait(pool.call("hello"));
  fmt::print("{}, on Asio's thread: {}\n", reply.value().view(), context.get_executor().running_in_this_thread());
}

int main() {
  ringmux::runtime runtime;
  auto server = ringmux::serve<ringmux::seq>(runtime, "127.0.0.1:0", [](ringmux::bytes request) { return request; });
  ringmux::pool<ringmux::seq> pool{runtime, server.address()};

  boost::asio::io_context context;
  boost::asio::co_spawn(context, converse(pool, context), boost::asio::detached);
  context.run();
}

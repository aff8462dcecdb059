// Ten coroutines share four channels. The server answers the last first, and each still gets its own reply.
#include <ringmux/ringmux.hpp>

using namespace std::chrono_literals;

ringmux::task<std::string> greet(ringmux::bytes name) {
  const int number = name.view().back() - '0';
  co_await ringmux::sleep((10 - number) * 2ms);
  co_return "hello, " + name.str();
}

ringmux::task<> caller(ringmux::pool<ringmux::seq>& pool, std::string name) {
  const auto reply = co_await pool.call(name, 2s);
  if (reply) {
    fmt::print("{} got: {}\n", name, reply->view());
  } else {
    fmt::print(stderr, "{} failed: {}\n", name, reply.error());
  }
}

ringmux::task<> app() {
  auto server = ringmux::serve<ringmux::seq>("127.0.0.1:0", greet);
  ringmux::pool<ringmux::seq> pool{server.address(), {.channels = 4}};
  ringmux::scope scope;
  for (int i = 0; i < 10; ++i) scope.spawn(caller(pool, fmt::format("caller-{}", i)));
  co_await scope.join();
}

int main() { ringmux::run(app); }

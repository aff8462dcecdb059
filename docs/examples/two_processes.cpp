// A server and its client as two processes: `serve ADDRESS` in one terminal, and `call ADDRESS NAME` in another.
#include <ringmux/ringmux.hpp>
#include <vector>

using namespace std::chrono_literals;

std::string greet(std::string_view name) { return fmt::format("hello, {}", name); }

ringmux::task<int> serve_until_stopped(std::string address) {
  auto stop = ringmux::wait_for_signal();
  auto server = ringmux::serve<ringmux::seq>(address, greet);
  fmt::print(stderr, "listening on {}\n", server.address());
  co_await stop;
  const auto drained = co_await server.drain(10s);
  fmt::print(stderr, "calls answered: {}\n", server.stats().calls);
  co_return drained ? 0 : 1;
}

ringmux::task<int> call_once(std::string address, std::string name) {
  ringmux::pool<ringmux::seq> pool{address};
  const auto reply = co_await pool.call(name);
  fmt::print("{}\n", reply ? reply->str() : reply.error().message());
  co_return reply ? 0 : 1;
}

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 2 && words[0] == "serve") return ringmux::run(serve_until_stopped(words[1]));
  if (words.size() == 3 && words[0] == "call") return ringmux::run({.cores = 1}, call_once(words[1], words[2]));
  fmt::print(stderr, "usage: {0} serve ADDRESS, or {0} call ADDRESS NAME\n", argv[0]);
  return 2;
} catch (const ringmux::setup_error& mistake) {
  fmt::print(stderr, "{}\n", mistake.what());
  return 2;
}

#include <ringmux/ringmux.hpp>

ringmux::task<> app() {
  auto server = ringmux::serve<ringmux::seq>("127.0.0.1:0", [](ringmux::bytes request) { return request; });
  ringmux::pool<ringmux::seq> pool{server.address()};
  ringmux::result<ringmux::bytes> reply = co_await pool.call("hello");
  fmt::print("{}\n", reply.value().view());
}

int main() { ringmux::run(app); }

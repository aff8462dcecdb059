// Somebody else's program, which knows ringmux only as a Meson dependency.
#include <ringmux/ringmux.hpp>

namespace {

ringmux::task<> app() {
  auto server = ringmux::serve<ringmux::seq>("127.0.0.1:0", [](ringmux::bytes request) { return request; });
  ringmux::pool<ringmux::seq> pool{server.address()};
  const auto reply = co_await pool.call("from a consumer");
  fmt::print("{}\n", reply.value().view());
}

}  // namespace

int main() { ringmux::run(app); }

// A ground station's link to a modem. Several threads send commands, which must be 50 ms apart and are each
// acknowledged. Telemetry comes in meanwhile, and every command goes to a slow audit log, off the reactor.
#include <ringmux/ringmux.hpp>
#include <thread>

using namespace std::chrono_literals;
using link_type = ringmux::channel<ringmux::seq>;

struct audit {
  static ringmux::bytes outbound(ringmux::bytes frame) {
    std::this_thread::sleep_for(20ms);  // a slow disk
    fmt::print("audit: {}\n", frame.view().substr(ringmux::seq::body_offset));
    return frame;
  }
};

/// Stands in for the modem: reports on each command, then acknowledges it.
std::string modem(std::string_view command, const ringmux::peer& station) {
  station.push(fmt::format("done with {}", command));
  return fmt::format("ack {}", command);
}

ringmux::task<> take_telemetry(link_type& link) {
  while (true) {
    const auto report = co_await link.next();
    if (report) {
      fmt::print("telemetry: {}\n", report->view());
    } else if (report.error().kind() == ringmux::errc::cancelled) {
      co_return;  // the link was closed
    } else {
      fmt::print(stderr, "{}; reconnecting\n", report.error());
    }
  }
}

void operate(link_type& link, const std::string& subsystem) {
  for (const char* action : {"on", "off"}) {
    const auto ack = link.call(subsystem + " " + action).get();
    fmt::print("{}: {}\n", subsystem, ack ? ack->str() : ack.error().message());
  }
}

int main() {
  ringmux::runtime runtime;
  auto server = ringmux::serve<ringmux::seq>(runtime, "127.0.0.1:0", modem);
  link_type link{runtime, server.address(), {.pipeline = {ringmux::pace{50ms}, ringmux::offload{audit{}}}}};
  auto telemetry = runtime.spawn(take_telemetry(link));

  const auto started = std::chrono::steady_clock::now();
  {
    const std::jthread heater(operate, std::ref(link), "heater");
    const std::jthread camera(operate, std::ref(link), "camera");
    const std::jthread beacon(operate, std::ref(link), "beacon");
  }
  fmt::print("six commands took at least 250 ms: {}\n", std::chrono::steady_clock::now() - started >= 250ms);

  link.close().get().value();
  telemetry.get();
}

#include "reports.hpp"
#include "workload.hpp"

namespace wide {
namespace {

using microseconds = std::chrono::duration<double, std::micro>;

task<> report_pace(std::string address, std::chrono::milliseconds gap, nanoseconds length) {
  const ringmux::channel<seq> link{address, {.pipeline = {ringmux::pace{gap}}}};
  std::vector<future<result<>>> sends(static_cast<std::size_t>(length / gap) + 2);
  for (auto& send : sends) send = link.send("command");
  std::vector<microseconds> excesses;
  ringmux::time_point previous;
  for (auto& send : sends) {
    const result<> sent = co_await send;
    sent.value();
    const ringmux::time_point now = ringmux::now();
    if (previous != ringmux::time_point()) excesses.emplace_back(now - previous - gap);
    previous = now;
  }
  std::ranges::sort(excesses);
  fmt::print("light-load, pace{{{}}}: gaps are longer by {:.0f} us at least, {:.0f} at the median, {:.0f} at most\n",
             ringmux::to_string(gap), excesses.front().count(), excesses[excesses.size() / 2].count(),
             excesses.back().count());
}

cost call_every_millisecond(rig& on) {
  const ringmux::server server = echo_server(on.server);
  const ringmux::pool<seq> pool(on.client, server.address());
  return on.time([&](std::size_t count) -> task<std::size_t> {
    const ringmux::time_point start = ringmux::now();
    for (std::size_t i = 1; i <= count; ++i) {
      co_await ringmux::sleep_until(start + (i * 1ms));
      const result<bytes> reply = co_await pool.call("twelve bytes");
      require(*reply == "twelve bytes");
    }
    co_return count;
  });
}

}  // namespace

void report_light_load(nanoseconds run_length) {
  rig on({}, 10 * run_length);
  const ringmux::server silent = ringmux::serve<seq>(on.server, any_port, [](const bytes&) {});
  for (const auto gap : {1ms, 50ms}) on.client.spawn(report_pace(silent.address(), gap, 20 * run_length)).get();
  const cost each = call_every_millisecond(on);
  fmt::print("light-load, 1,000 calls a second: the client takes {:.1f}% of a core, the server {:.1f}%\n",
             100 * (each.client_cpu / each.wall), 100 * (each.server_cpu / each.wall));
}

}  // namespace wide

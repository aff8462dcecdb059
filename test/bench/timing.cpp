// Measures what is a matter of time rather than of rate: how close a pace keeps to its gap, and how much of a core a
// light load takes.

#include <algorithm>
#include <ctime>
#include <ringmux/ringmux.hpp>
#include <vector>

namespace {

using namespace std::chrono_literals;
using microseconds = std::chrono::duration<double, std::micro>;

microseconds cpu_time_of_this_thread() {
  timespec used{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

ringmux::task<> measure_pace(std::string address, std::chrono::milliseconds gap) {
  const ringmux::channel<ringmux::seq> link{address, {.pipeline = {ringmux::pace{gap}}}};
  std::vector<ringmux::future<ringmux::result<>>> sends(static_cast<std::size_t>(1s / gap) + 1);
  for (auto& send : sends) send = link.send("command");
  std::vector<microseconds> excesses;
  ringmux::time_point previous;
  for (auto& send : sends) {
    const ringmux::result<> sent = co_await send;
    sent.value();
    const ringmux::time_point now = ringmux::now();
    if (previous != ringmux::time_point()) excesses.emplace_back(now - previous - gap);
    previous = now;
  }
  std::ranges::sort(excesses);
  fmt::print("pace{{{}}}: gaps are longer by {:.0f} us at least, {:.0f} us at the median, {:.0f} us at most\n",
             ringmux::to_string(gap), excesses.front().count(), excesses[excesses.size() / 2].count(),
             excesses.back().count());
}

ringmux::task<> call_every_millisecond(std::string address, std::chrono::seconds length) {
  const ringmux::pool<ringmux::seq> pool{address};
  const ringmux::time_point start = ringmux::now();
  for (ringmux::time_point due = start; due < start + length; due += 1ms) {
    co_await ringmux::sleep_until(due);
    const auto reply = co_await pool.call("twelve bytes");
    reply.value();
  }
}

}  // namespace

int main() {
  ringmux::runtime serving;
  ringmux::runtime calling;
  const auto echo =
      ringmux::serve<ringmux::seq>(serving, "127.0.0.1:0", [](ringmux::bytes request) { return request; });
  const auto silent = ringmux::serve<ringmux::seq>(serving, "127.0.0.1:0", [](const ringmux::bytes&) {});
  for (const auto gap : {1ms, 50ms}) calling.spawn(measure_pace(silent.address(), gap)).get();

  constexpr auto length = 3s;
  const microseconds client_before = calling.spawn(cpu_time_of_this_thread).get();
  const microseconds server_before = serving.spawn(cpu_time_of_this_thread).get();
  calling.spawn(call_every_millisecond(echo.address(), length)).get();
  fmt::print("1,000 calls a second: the client takes {:.1f}% of a core, the server {:.1f}%\n",
             100 * (calling.spawn(cpu_time_of_this_thread).get() - client_before) / length,
             100 * (serving.spawn(cpu_time_of_this_thread).get() - server_before) / length);
}

#include "observe.hpp"

#include <thread>

namespace support {

std::string outcome(const ringmux::error& cause) {
  return fmt::format("{}{}", cause.kind(), cause.maybe_sent() ? " sent" : "");
}

std::string outcome(const result<bytes>& reply) { return reply ? reply->str() : outcome(reply.error()); }

bool eventually(const std::function<bool()>& condition, std::chrono::seconds limit) {
  const auto give_up = std::chrono::steady_clock::now() + limit;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > give_up) return false;
    std::this_thread::sleep_for(1ms);
  }
  return true;
}

void settle(ringmux::runtime& runtime) {
  runtime
      .spawn([]() -> task<> {
        for (int turn = 0; turn < 4; ++turn) co_await ringmux::yield();
      })
      .get();
}

void while_held_up(ringmux::runtime& runtime, const std::function<void()>& action) {
  std::atomic<bool> held = false;
  future<> holding = runtime.spawn([&] {
    for (held = true; held;) std::this_thread::sleep_for(1ms);
  });
  REQUIRE(eventually([&] { return held.load(); }));
  action();
  held = false;
  holding.get();
}

ringmux::server echo_server(const ringmux::runtime& runtime, const ringmux::server_options& options) {
  return ringmux::serve<seq>(runtime, any_port, echo, options);
}

captured_log::captured_log() {
  ringmux::set_log_sink([this](std::string_view line) {
    const std::scoped_lock lock(mutex_);
    text_.append(line).push_back('\n');
  });
}

captured_log::~captured_log() { ringmux::set_log_sink({}); }

std::string captured_log::text() const {
  const std::scoped_lock lock(mutex_);
  return text_;
}

bool captured_log::eventually_has(std::string_view part) const {
  return eventually([&] { return contains(text(), part); });
}

}  // namespace support

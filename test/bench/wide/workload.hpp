// The pieces that the series are made of.
#pragma once

#include <algorithm>
#include <array>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "rig.hpp"

namespace wide {

inline constexpr const char* any_port = "127.0.0.1:0";

inline void require(bool holds) {
  if (!holds) throw std::runtime_error("an operation gave the wrong outcome");
}

/// A series varies one of these.
struct load {
  std::size_t callers = 70;
  std::size_t size = 300;
};

inline load of_size(std::size_t size) { return size < (1 << 20) ? load{.size = size} : load{3, size}; }

/// Neighbouring numbers have different bodies, so that a reply which reaches the wrong caller is noticed.
class bodies {
 public:
  explicit bodies(std::size_t size) {
    for (std::size_t i = 0; i < kinds; ++i) all_[i] = std::string(size, static_cast<char>('a' + i));
  }

  static constexpr std::size_t kinds = 4;

  const bytes& operator[](std::size_t number) const noexcept { return all_[number % kinds]; }

 private:
  std::array<bytes, kinds> all_;
};

/// The same on every run.
inline std::vector<std::size_t> shuffled_numbers(std::size_t count) {
  std::vector<std::size_t> numbers(count);
  for (std::size_t i = 0; i < count; ++i) numbers[i] = i;
  std::shuffle(numbers.begin(), numbers.end(), std::minstd_rand());
  return numbers;
}

template <class Start, class IsRight>
task<> take_turns(std::size_t first, std::size_t turns, const Start& start, const IsRight& is_right) {
  for (std::size_t number = first; number < first + turns; ++number) {
    const auto outcome = co_await start(number);
    require(is_right(outcome, number));
  }
}

/// Each caller awaits `start(number)`, one after another, and checks it with `is_right(outcome, number)`.
template <class Start, class IsRight>
task<std::size_t> side_by_side(std::size_t callers, std::size_t count, Start start, IsRight is_right) {
  const std::size_t turns = (count / callers) + 2;
  ringmux::scope tasks;
  for (std::size_t i = 0; i < callers; ++i) tasks.spawn(take_turns(i, turns, start, is_right));
  co_await tasks.join();
  co_return callers* turns;
}

template <class Start, class IsRight>
cost time_callers(rig& on, std::size_t callers, Start start, IsRight is_right) {
  return on.time([&](std::size_t count) { return side_by_side(callers, count, start, is_right); });
}

/// `round` does `size` operations.
inline cost time_rounds(rig& on, std::size_t size, const std::function<task<>()>& round) {
  return on.time([&](std::size_t count) -> task<std::size_t> {
    std::size_t done = 0;
    for (; done < count; done += size) co_await round();
    co_return done;
  });
}

inline ringmux::server echo_server(const ringmux::runtime& host, std::string_view address = any_port,
                                   const ringmux::server_options& options = {}) {
  return ringmux::serve<seq>(host, address, [](bytes request) { return request; }, options);
}

/// Checks that the reply to a number is its body.
inline auto is_echo_of(const bodies& sent) {
  return [&sent](const result<bytes>& reply, std::size_t number) { return *reply == sent[number]; };
}

/// Of a pool, a channel or a lease.
inline task<std::size_t> call_echo(const ringmux::detail::basic_client<seq>& client, const bodies& sent,
                                   std::size_t callers, std::size_t count) {
  return side_by_side(callers, count, [&](std::size_t number) { return client.call(sent[number]); }, is_echo_of(sent));
}

inline cost time_echo(rig& on, const ringmux::detail::basic_client<seq>& client, load shape) {
  const bodies sent(shape.size);
  return on.time([&](std::size_t count) { return call_echo(client, sent, shape.callers, count); });
}

inline cost time_pool(rig& on, const ringmux::server& server, load shape, const ringmux::pool_options& options = {}) {
  return time_echo(on, ringmux::pool<seq>(on.client, server.address(), options), shape);
}

/// Starts `count` calls at once.
inline std::vector<future<result<bytes>>> start_calls(const ringmux::pool<seq>& pool, const bodies& sent,
                                                      std::size_t count, ringmux::duration timeout = 5s) {
  std::vector<future<result<bytes>>> calls(count);
  for (std::size_t i = 0; i < count; ++i) calls[i] = pool.call(sent[i], timeout);
  return calls;
}

}  // namespace wide

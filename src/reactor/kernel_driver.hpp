// What the drivers on the real kernel have in common: the clock, randomness, and an eventfd to be woken through.
#pragma once

#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <random>
#include <tuple>

#include "reactor/descriptor.hpp"
#include "reactor/driver.hpp"

namespace ringmux::detail {

template <class Timespec>
[[nodiscard]] Timespec to_timespec(duration length) noexcept {
  constexpr std::int64_t second = 1'000'000'000;
  return {.tv_sec = length.count() / second, .tv_nsec = length.count() % second};
}

/// True if the timerfd will expire once, after `length`, which must not be zero.
inline bool set_timer(int timer, duration length) noexcept {
  const itimerspec once{.it_interval = {}, .it_value = to_timespec<timespec>(length)};
  return ::timerfd_settime(timer, 0, &once, nullptr) == 0;
}

class kernel_driver : public driver {
 public:
  [[nodiscard]] time_point now() noexcept final { return std::chrono::steady_clock::now(); }
  [[nodiscard]] std::uint64_t random() noexcept final { return random_(); }
  void wake() noexcept final { ::eventfd_write(wake_.get(), 1); }

  /// On a timerfd, since nanosleep would add the thread's timer slack, 50 us by default.
  void nap(duration length) noexcept final {
    std::uint64_t expiries = 0;
    if (set_timer(nap_.get(), length)) std::ignore = ::read(nap_.get(), &expiries, sizeof expiries);
  }

 protected:
  /// Every write to it wakes its pollers anew, so an edge-triggered watcher never has to read it.
  [[nodiscard]] int wake_descriptor() const noexcept { return wake_.get(); }

 private:
  descriptor wake_{checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")};
  descriptor nap_{checked(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "timerfd_create")};
  std::mt19937_64 random_{std::random_device{}()};
};

/// These must be called on the thread that will use the driver. They throw `std::system_error` if the kernel refuses.
[[nodiscard]] std::unique_ptr<driver> make_uring_driver();
[[nodiscard]] std::unique_ptr<driver> make_epoll_driver();

}  // namespace ringmux::detail

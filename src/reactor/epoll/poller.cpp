#include "reactor/epoll/poller.hpp"

#include <algorithm>
#include <memory>
#include <span>

namespace ringmux::detail::epoll {

poller::poller() : instance_(checked(::epoll_create1(EPOLL_CLOEXEC), "epoll_create1")) {}

int poller::add(int number, std::uint32_t events, watcher* target) noexcept {
  epoll_event wanted{.events = events | EPOLLET, .data = {.ptr = target}};
  return ::epoll_ctl(instance_.get(), EPOLL_CTL_ADD, number, &wanted);
}

int poller::watch(int socket, std::uint32_t events, watcher& target) noexcept {
  return add(socket, events, &target) == 0 ? 0 : errno;
}

void poller::wake_on(int alarm) { checked(add(alarm, EPOLLIN, nullptr), "epoll_ctl"); }

void poller::retire(int socket, watcher& target) noexcept {
  // Closing the descriptor would not do: epoll goes on reporting a socket for as long as a forked child holds it.
  ::epoll_ctl(instance_.get(), EPOLL_CTL_DEL, socket, nullptr);
  if (delivering_ == &target) {
    delivering_ = nullptr;
  } else {
    std::default_delete<watcher>()(&target);
  }
}

void poller::collect(int timeout) noexcept {
  const int count = ::epoll_wait(instance_.get(), events_.data(), static_cast<int>(events_.size()), timeout);
  for (const epoll_event& each : std::span(events_).first(static_cast<std::size_t>(std::max(count, 0))))
    if (auto* target = static_cast<watcher*>(each.data.ptr)) target->on_events(each.events);
}

bool poller::poll() noexcept {
  if (!std::exchange(just_collected_, false)) collect(0);
  was_cut_short_ = false;
  if (ready_.empty()) return false;
  constexpr std::size_t most_busy_watchers = 16;
  list<watcher> batch;
  batch.splice(ready_);
  for (std::size_t busy = 0; busy < most_busy_watchers && !batch.empty();) {
    watcher* const next = delivering_ = batch.pop_front();
    const bool is_busy = next->deliver();
    if (std::exchange(delivering_, nullptr) == nullptr) std::default_delete<watcher>()(next);
    busy += is_busy ? 1 : 0;
  }
  was_cut_short_ = !batch.empty();
  batch.splice(ready_);
  ready_.splice(batch);
  return true;
}

void poller::wait() noexcept {
  if (!ready_.empty()) return;
  collect(-1);
  just_collected_ = !ready_.empty();
}

}  // namespace ringmux::detail::epoll

// An epoll instance, and the queue of sockets that have something to tell their listeners.
#pragma once

#include <sys/epoll.h>

#include <array>
#include <cstdint>
#include <ringmux/core/list.hpp>

#include "reactor/descriptor.hpp"

namespace ringmux::detail::epoll {

/// Edge-triggered: it hears of each change once, and has to remember it.
class watcher : public list_hook<watcher> {
 public:
  virtual ~watcher() = default;

  /// Calls no listener, since that could close a watcher whose event is still in the same batch.
  virtual void on_events(std::uint32_t events) noexcept = 0;

  /// Does one bounded share of what can be done without blocking, and tells the listener. True if more input is
  /// waiting.
  virtual bool deliver() noexcept = 0;
};

class poller {
 public:
  poller();

  /// Returns an errno value, or 0.
  [[nodiscard]] int watch(int socket, std::uint32_t events, watcher& target) noexcept;

  /// For a descriptor whose only job is to end a `wait`. Throws `std::system_error`.
  void wake_on(int alarm);

  /// Frees `target`, as soon as it is not on the stack.
  void retire(int socket, watcher& target) noexcept;

  /// Gives `target` a turn in the next `poll`.
  void enqueue(watcher& target) noexcept {
    if (!target.linked()) ready_.push_back(target);
  }

  /// Gives each watcher a turn, or stops after some that had more to do than one turn allows.
  bool poll() noexcept;
  [[nodiscard]] bool was_cut_short() const noexcept { return was_cut_short_; }

  /// Sleeps until there is an event, unless a watcher is waiting for its turn.
  void wait() noexcept;

 private:
  [[nodiscard]] int add(int number, std::uint32_t events, watcher* target) noexcept;
  void collect(int timeout) noexcept;

  descriptor instance_;
  list<watcher> ready_;
  watcher* delivering_ = nullptr;  // null again if it was retired meanwhile
  bool just_collected_ = false;
  bool was_cut_short_ = false;
  std::array<epoll_event, 256> events_{};
};

}  // namespace ringmux::detail::epoll

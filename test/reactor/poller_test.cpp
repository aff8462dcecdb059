// How the epoll driver shares its time among sockets.
#include <doctest/doctest.h>

#include <algorithm>
#include <vector>

#include "reactor/epoll/poller.hpp"

using namespace ringmux::detail::epoll;

namespace {

struct fake_socket final : watcher {
  void on_events(std::uint32_t /*events*/) noexcept override {}
  bool deliver() noexcept override {
    ++turns;
    if (events != nullptr) events->enqueue(*this);
    return events != nullptr;
  }

  poller* events = nullptr;  // if it is flooded
  int turns = 0;
};

}  // namespace

TEST_CASE("one poll serves only some of many flooded sockets, and the next goes on with the others") {
  poller events;
  std::vector<fake_socket> sockets(64);
  for (fake_socket& each : sockets) {
    each.events = &events;
    events.enqueue(each);
  }
  for (int polls = 1; polls <= 4; ++polls) {
    CHECK(events.poll());
    CHECK(events.was_cut_short());
    CHECK(std::ranges::count(sockets, 1, &fake_socket::turns) == 16 * polls);
  }
}

TEST_CASE("one poll serves any number of sockets that have little") {
  poller events;
  std::vector<fake_socket> sockets(64);
  for (fake_socket& each : sockets) events.enqueue(each);
  CHECK(events.poll());
  CHECK_FALSE(events.was_cut_short());
  CHECK(std::ranges::count(sockets, 1, &fake_socket::turns) == 64);
}

// How the epoll driver shares its time among sockets.
#include <doctest/doctest.h>

#include <algorithm>
#include <vector>

#include "reactor/epoll/poller.hpp"

using namespace ringmux::detail::epoll;

namespace {

struct flooded final : watcher {
  void on_events(std::uint32_t /*events*/) noexcept override {}
  bool deliver() noexcept override {
    ++turns;
    events->enqueue(*this);
    return true;
  }

  poller* events = nullptr;
  int turns = 0;
};

}  // namespace

TEST_CASE("one poll serves only some of many flooded sockets, and the next goes on with the others") {
  poller events;
  std::vector<flooded> sockets(64);
  for (flooded& each : sockets) {
    each.events = &events;
    events.enqueue(each);
  }
  for (int polls = 1; polls <= 4; ++polls) {
    CHECK(events.poll());
    CHECK(events.was_cut_short());
    CHECK(std::ranges::count(sockets, 1, &flooded::turns) == 16 * polls);
  }
}

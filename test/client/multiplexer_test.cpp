// The multiplexer alone, against a model.
#include "client/multiplexer.hpp"

#include <doctest/doctest.h>

#include <deque>
#include <map>
#include <random>

using namespace ringmux::detail;
using verdict = match::verdict;

namespace {

std::unique_ptr<signal_state> add_call(multiplexer& calls) {
  auto call = std::make_unique<signal_state>(operation_kind::call, ringmux::forever);
  call->set_bound({nullptr, calls.draw_id(), {}});
  calls.add(*call);
  return call;
}

protocol_traits with_ids(std::uint64_t min, std::uint64_t max) {
  protocol_traits traits;
  traits.ids = {min, max};
  return traits;
}

}  // namespace

TEST_CASE("ids go through their whole range, skipping the reserved ones and those in use") {
  multiplexer calls(with_ids(1, 5), 100);
  const auto kept = add_call(calls);
  std::string drawn = std::to_string(kept->bound()->id);
  for (int i = 0; i < 9; ++i) {
    const auto call = add_call(calls);
    drawn += std::to_string(call->bound()->id);
    calls.withdraw(*call);
  }
  CHECK(drawn == "1234523452");
}

TEST_CASE("every reply finds its own call, or none") {
  for (unsigned seed = 0; seed < 30; ++seed) {
    CAPTURE(seed);
    std::mt19937_64 random(seed);
    const std::uint64_t min = seed % 2 == 0 ? seed : ringmux::id_range{}.max - 400;
    const std::uint64_t max = min + (random() % 400);
    multiplexer calls(with_ids(min, max), 1000);
    std::map<std::uint64_t, std::unique_ptr<signal_state>> out;  // null once abandoned
    bool right = true;
    for (int step = 0; step < 4000; ++step) {
      right = right && calls.has_room() == (out.size() <= max - min);
      if (calls.has_room() && random() % 5 < (step / 500 % 2 == 0 ? 3U : 1U)) {
        auto call = add_call(calls);
        const std::uint64_t id = call->bound()->id;
        right = right && id >= min && id <= max && out.emplace(id, std::move(call)).second;
        continue;
      }
      const std::uint64_t id = min - 2 + (random() % (max - min + 5));
      const auto known = out.find(id);
      if (known != out.end() && known->second && random() % 3 == 0) {
        calls.abandon(*std::exchange(known->second, nullptr));
        continue;
      }
      const match found = calls.settle(id);
      if (known == out.end()) {
        right = right && found.what == verdict::stray;
      } else {
        right = right && found.call == known->second.get() && (found.what == verdict::late) == !known->second;
        out.erase(known);
      }
      calls.trim();
    }
    CHECK(right);
  }
}

TEST_CASE("where replies match by order, abandoned calls keep their place and withdrawn ones do not") {
  for (unsigned seed = 0; seed < 30; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    protocol_traits traits;
    traits.matching = ringmux::matching::by_order;
    multiplexer calls(traits, 1000);
    std::deque<std::unique_ptr<signal_state>> order;  // null once abandoned
    bool right = true;
    for (int step = 0; step < 1000; ++step) {
      const auto action = random() % 8;
      if (action < 4 || order.empty()) {
        order.push_back(add_call(calls));
        continue;
      }
      const auto chosen = order.begin() + static_cast<std::ptrdiff_t>(random() % order.size());
      if (action == 4 && *chosen) {
        calls.abandon(*std::exchange(*chosen, nullptr));
      } else if (action == 5 && *chosen) {
        calls.withdraw(**chosen);
        order.erase(chosen);
      } else {
        right = right && calls.settle(0).call == order.front().get();
        order.pop_front();
      }
    }
    CHECK(right);
  }
}

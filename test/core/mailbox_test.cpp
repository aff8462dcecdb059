// The queue from any number of threads to one.
#include <doctest/doctest.h>

#include <ringmux/core/mailbox.hpp>
#include <thread>
#include <vector>

using namespace ringmux::detail;

TEST_CASE("a mailbox loses nothing and keeps each sender's order") {
  struct letter : list_hook<letter> {
    std::size_t sender = 0;
    std::size_t number = 0;
  };
  constexpr std::size_t senders = 4;
  constexpr std::size_t each = 20'000;
  std::vector<letter> letters(senders * each);
  mailbox<letter> box;
  std::vector<std::jthread> threads;
  threads.reserve(senders);
  for (std::size_t sender = 0; sender < senders; ++sender)
    threads.emplace_back([&, sender] {
      for (std::size_t number = 0; number < each; ++number) {
        letter& sent = letters[(sender * each) + number];
        sent.sender = sender;
        sent.number = number;
        box.push(sent);
      }
    });
  std::vector<std::size_t> expected(senders);
  bool in_order = true;
  list<letter> taken;
  for (std::size_t received = 0; received < letters.size(); std::this_thread::yield()) {
    box.take(taken);
    for (; const letter* next = taken.pop_front(); ++received)
      in_order = in_order && next->number == expected[next->sender]++;
  }
  CHECK(in_order);
}

TEST_CASE("of a burst of letters, only the first has to wake the receiver") {
  struct letter : list_hook<letter> {
  } first, second, late;
  mailbox<letter> box;
  REQUIRE(box.try_sleep());
  CHECK(box.push(first) == delivery::receiver_asleep);
  CHECK(box.push(second) == delivery::behind_others);
  CHECK_FALSE(box.try_close());
  list<letter> taken;
  box.take(taken);
  REQUIRE(box.try_close());
  CHECK(box.push(late) == delivery::refused);
}

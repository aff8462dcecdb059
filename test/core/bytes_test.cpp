// Values: bytes, results, durations and text.
#include <numeric>
#include <sstream>
#include <thread>

#include "support/observe.hpp"

using namespace support;

namespace {

std::string counting(std::size_t size) {
  std::string text(size, '\0');
  for (std::size_t i = 0; i < size; ++i) text[i] = static_cast<char>(255 - (i % 251));
  return text;
}

}  // namespace

TEST_CASE("bytes of every small size keep their contents through copies, moves and slices") {
  for (std::size_t size = 0; size < 80; ++size) {
    const std::string text = counting(size);
    bytes original = text;
    const bytes copy = original;
    const bytes moved = std::move(original);
    CHECK(copy.view() == text);
    CHECK(moved == copy);
    CHECK(bytes::build(size, [&](std::span<char> room) { std::ranges::copy(text, room.begin()); }) == text);
    CHECK(copy.slice(size / 3, 9).view() == text.substr(size / 3, 9));
  }
  CHECK_THROWS_AS((void)bytes("abc").slice(4), std::out_of_range);
}

TEST_CASE("a large slice shares its memory, and a small one does not pin it") {
  const bytes whole = counting(100'000);
  CHECK(whole.slice(10, 50'000).data() == whole.data() + 10);
  CHECK(static_cast<const void*>(whole.slice(10, 5'000).data()) != whole.data() + 10);
  CHECK(whole.slice(10, 5'000).view() == whole.view().substr(10, 5'000));
}

TEST_CASE("bytes can be copied and dropped on many threads") {
  const std::string text = counting(1000);
  std::atomic<int> intact = 0;
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    const bytes shared = text;
    for (int i = 0; i < 4; ++i)
      threads.emplace_back([&, shared] {
        for (int round = 0; round < 1000; ++round) intact += bytes(shared) == text ? 1 : 0;
      });
  }
  CHECK(intact == 4000);
}

TEST_CASE("a block's size class holds it, and wastes at most a quarter") {
  using ringmux::detail::class_of;
  bool all_fit = true;
  for (std::size_t size = 9; size <= ringmux::detail::largest_cached_block; size += 1 + (size / 997)) {
    const auto kind = class_of(size);
    all_fit = all_fit && kind.size >= size && kind.size <= size + 16 + (size / 4) &&
              class_of(kind.size).index == kind.index && class_of(kind.size + 1).index == kind.index + 1;
  }
  CHECK(all_fit);
}

TEST_CASE("size classes are numbered without a gap") {
  using ringmux::detail::class_of;
  for (auto kind = class_of(1); kind.size < (std::size_t{1} << 32); kind = class_of(kind.size + 1))
    CHECK(class_of(kind.size + 1).index == kind.index + 1);
}

TEST_CASE("the value of a failed result throws its error") {
  const result<int> failed = ringmux::error(errc::overloaded, "too much").of_request(false);
  CHECK_THROWS_WITH_AS((void)*failed, "too much (request was not sent)", ringmux::failure);
  CHECK(failed.value_or(7) == 7);
  CHECK(fmt::format("{:>12}|{}", failed.error().kind(), failed.error()) ==
        "  overloaded|too much (request was not sent)");
}

TEST_CASE("a result owns one value or one error through copies, moves and assignments") {
  const auto counted = std::make_shared<int>(7);
  {
    result<std::shared_ptr<int>> first = counted;
    result<std::shared_ptr<int>> second = ringmux::error(errc::failed, "no");
    const result<std::shared_ptr<int>> failed = second;
    second = first;
    CHECK(counted.use_count() == 3);
    first = failed;
    CHECK(counted.use_count() == 2);
    CHECK(first.error().cause() == "no");
    first = std::move(second);
    CHECK(**first == 7);
  }
  CHECK(counted.use_count() == 1);
  CHECK_FALSE(std::is_copy_constructible_v<result<std::unique_ptr<int>>>);
  CHECK(std::is_nothrow_move_assignable_v<result<std::unique_ptr<int>>>);
}

TEST_CASE("a copy of any short length writes its own bytes and no others") {
  for (std::size_t size = 0; size < 100; ++size) {
    std::string target(size + 2, '.');
    ringmux::detail::copy_bytes(target.data() + 1, counting(size));
    CHECK(target == '.' + counting(size) + '.');
  }
}

TEST_CASE("asking a good result for its error says what to do instead") {
  const result<int> good = 7;
  CHECK_THROWS_WITH_AS((void)good.error(), doctest::Contains("test it first"), ringmux::setup_error);
  CHECK_THROWS_WITH_AS((void)result<>().error(), doctest::Contains("test it first"), ringmux::setup_error);
}

TEST_CASE("bytes and errors print with fmt and on a stream") {
  const bytes data = std::string("a\0{", 3);
  CHECK(fmt::format("{}|{:>4}", data, bytes("hi")) == data.str() + "|  hi");
  std::ostringstream stream;
  stream << data << '|' << ringmux::error(errc::overloaded, "too much").of_request(true);
  CHECK(stream.str() == data.str() + "|too much (request was sent)");
}

TEST_CASE("bytes can be made from any array of one-byte elements") {
  const std::array<std::byte, 2> raw{std::byte{'o'}, std::byte{'k'}};
  CHECK(bytes(raw) == "ok");
  CHECK(bytes(std::span(raw).first(1)) == "o");
  CHECK(bytes(std::vector<std::uint8_t>(100, 0xff)) == std::string(100, '\xff'));
  CHECK(bytes(std::vector<char>()).empty());
  static_assert(!std::convertible_to<std::vector<std::uint16_t>, bytes>);
}

TEST_CASE("durations round up and saturate") {
  CHECK(ringmux::duration(0.5s).count() == 500'000'000);
  CHECK(ringmux::duration(std::chrono::duration<double, std::nano>(0.1)).count() == 1);
  CHECK(ringmux::duration(std::chrono::hours::max()).count() == ringmux::forever.count());
  CHECK(ringmux::to_string(1500ms) == "1.5s");
  CHECK(ringmux::to_string(200ms) == "200ms");
}

TEST_CASE("a peer's text stays text") {
  CHECK(ringmux::printable("caf\xc3\xa9 \x1b[2J\r\n\xff\xc2\x9b\xe2\x82") ==
        "caf\xc3\xa9 \\x1b[2J\\r\\n\\xff\\xc2\\x9b\\xe2\\x82");
  CHECK(ringmux::error(errc::rejected, "a\nb").message() == "a\\nb");
}

TEST_CASE("the current exception is logged, and outside a catch there is none") {
  const captured_log log;
  CHECK_THROWS_AS(ringmux::log_current_exception("tidying up"), ringmux::setup_error);
  try {
    throw std::runtime_error("disk full");
  } catch (const std::exception&) {
    ringmux::log_current_exception("tidying up");
  }
  CHECK(log.eventually_has("tidying up: it threw: disk full"));
}

TEST_CASE("a flood of log lines is cut short") {
  const captured_log log;
  for (int i = 0; i < 1000; ++i) ringmux::detail::log("again");
  const std::string text = log.text();
  CHECK(std::ranges::count(text, '\n') >= 20);
  CHECK(std::ranges::count(text, '\n') < 200);
}

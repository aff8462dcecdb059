// Bytes.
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

TEST_CASE("a copy of any short length writes its own bytes and no others") {
  for (std::size_t size = 0; size < 100; ++size) {
    std::string target(size + 2, '.');
    ringmux::detail::copy_bytes(target.data() + 1, counting(size));
    CHECK(target == '.' + counting(size) + '.');
  }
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

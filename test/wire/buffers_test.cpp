// The frame cutter and the output buffer, against simple models.
#include <doctest/doctest.h>

#include <random>
#include <ringmux/protocols/seq.hpp>
#include <ringmux/reactor/runtime.hpp>
#include <ringmux/wire/codec.hpp>

#include "support/raw_socket.hpp"
#include "wire/frame_cutter.hpp"

using namespace ringmux::detail;
using ringmux::bytes;

namespace {

std::string random_text(std::mt19937& random) {
  constexpr std::array<std::size_t, 5> limits{3, 30, 300, 20'000, 300'000};
  std::string text(random() % limits[random() % limits.size()], static_cast<char>(random()));
  for (std::size_t i = 0; i < text.size(); i += 1 + (i / 16)) text[i] = static_cast<char>(random());
  return text;
}

}  // namespace

TEST_CASE("frames come out the same however the bytes are split, paused or landed") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    std::vector<std::string> sent;
    std::string stream;
    for (std::uint32_t id = 0; id < 30; ++id)
      stream += sent.emplace_back(support::seq_frame{id, random_text(random)}.encoded());

    format_of<ringmux::seq> protocol;
    frame_cutter cutter(protocol, frame_kind::reply, 1 << 20);
    std::vector<bytes> received;
    bytes buffer = bytes_access::buffer(100'000);
    for (std::string_view rest = stream; !rest.empty();) {
      const std::span<char> landing = random() % 2 == 0 ? cutter.landing() : std::span<char>();
      if (!bytes_access::sole_owner(buffer)) buffer = bytes_access::buffer(100'000);
      const std::span<char> room = landing.empty() ? std::span(bytes_access::writable(buffer), buffer.size()) : landing;
      const std::size_t count =
          std::min({rest.size(), room.size(), 1 + (random() % (random() % 3 == 0 ? 9 : 100'000))});
      rest.copy(room.data(), count);
      rest.remove_prefix(count);
      cutter.feed(landing.empty() ? buffer : cutter.buffer(), {room.data(), count});
      while (rest.empty() || random() % 8 != 0) {
        const std::string_view frame = cutter.next();
        if (frame.empty()) break;
        received.push_back(bytes_access::keep(&cutter.source(), frame));
      }
      cutter.hold_rest();
    }
    CHECK(
        std::ranges::equal(received, sent, [](const bytes& left, const std::string& right) { return left == right; }));
    CHECK(cutter.buffer().empty());
  }
}

TEST_CASE("a length field alone does not get the memory that it asks for") {
  format_of<ringmux::seq> protocol;
  frame_cutter cutter(protocol, frame_kind::reply, 1 << 30);
  const bytes header = std::string("\x30\0\0\0\0\0\0\1", 8);
  cutter.feed(header, header.view());
  CHECK(cutter.next().empty());
  cutter.hold_rest();
  CHECK(cutter.landing().size() <= 2 << 20);
}

TEST_CASE("an output buffer sends the frames that were finished and not withdrawn, in order") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    output_buffer buffer;
    for (int batch = 0; batch < 3; ++batch) {
      std::vector<std::pair<frame_place, std::string>> model;
      for (int step = 0; step < 20; ++step) {
        {
          ringmux::writer out(buffer, 1 << 20);
          std::string frame = "#";
          out.write(frame);
          for (auto parts = random() % 3; parts > 0; --parts) {
            const bytes part = random_text(random);
            out.write(part);
            frame += part.view();
          }
          if (random() % 4 != 0) model.emplace_back(out.finish(), frame);
        }
        if (model.empty() || random() % 3 != 0) continue;
        const auto chosen = model.begin() + static_cast<std::ptrdiff_t>(random() % model.size());
        CHECK((buffer.copy(chosen->first) == chosen->second));
        buffer.withdraw(chosen->first);
        model.erase(chosen);
      }
      CHECK(buffer.has_frames() == !model.empty());
      std::string expected;
      for (const auto& [place, frame] : model) expected += frame;
      std::string sent;
      buffer.take([&sent](std::string_view piece) { sent += piece; }, [](const bytes&) {});
      CHECK((sent == expected));
      CHECK(buffer.size() == 0);
    }
  }
}

TEST_CASE("a frame that is encoded apart is whole at every size, and at none") {
  ringmux::run({.cores = 1}, [] {
    for (std::size_t size = 0; size < 5000; size += 1 + (size / 16)) {
      const std::string text(size, 'x');
      CHECK(ringmux::to_bytes([&](ringmux::writer& out) { out.write(text); }) == text);
    }
    CHECK(ringmux::to_bytes([](ringmux::writer&) {}).empty());
  });
}

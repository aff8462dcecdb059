// A stage of one's own: a CRC-32 at the end of each frame, over the whole frame as it is on the wire.
#include <ringmux/ringmux.hpp>

std::uint32_t crc32(std::string_view data) {
  std::uint32_t crc = 0xffffffff;
  for (const char byte : data) {
    crc ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) != 0 ? 0xedb88320 : 0);
  }
  return ~crc;
}

struct crc {
  static ringmux::bytes outbound(const ringmux::bytes& frame) {
    std::string longer = frame.str();
    // The sum covers the length field, so that must first say how long the frame is going to be.
    ringmux::set_frame_size<ringmux::seq>(longer, longer.size() + 4);
    const std::uint32_t sum = crc32(longer);
    for (const int shift : {24, 16, 8, 0}) longer += static_cast<char>(sum >> shift);
    return longer;
  }

  static ringmux::result<ringmux::bytes> inbound(const ringmux::bytes& frame) {
    ringmux::reader in(frame);
    ringmux::bytes covered = in.read_bytes(frame.size() - 4);
    if (in.read<std::uint32_t>() != crc32(covered.view())) return ringmux::error(ringmux::errc::bad_frame, "wrong CRC");
    return covered;  // ringmux mends the length field
  }
};

/// Noise on the line.
struct flip_a_bit {
  static ringmux::bytes inbound(const ringmux::bytes& frame) {
    std::string damaged = frame.str();
    damaged.back() ^= 1;
    return damaged;
  }
};

ringmux::task<> call_through(const ringmux::server& server, ringmux::pipeline stages) {
  ringmux::pool<ringmux::seq> pool{server.address(), {.pipeline = std::move(stages)}};
  const auto reply = co_await pool.call("hi");
  fmt::print("{}\n", reply ? reply->str() : reply.error().message());
}

int main() {
  ringmux::runtime runtime;
  auto server = ringmux::serve<ringmux::seq>(runtime, "127.0.0.1:0", [](ringmux::bytes request) { return request; },
                                             {.pipeline = {crc{}}});
  const ringmux::hex_log show{.sink = [](std::string_view line) { fmt::print("{}\n", line); }};
  runtime.spawn(call_through(server, {show, crc{}})).get();
  runtime.spawn(call_through(server, {flip_a_bit{}, crc{}})).get();
}

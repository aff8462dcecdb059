// What a user can say about a protocol, with the harness and over sockets.
#include <ringmux/protocols/seq.hpp>
#include <ringmux/reactor/sleep.hpp>
#include <ringmux/server/server.hpp>
#include <set>

#include "checks.hpp"
#include "support/protocols.hpp"

namespace ringmux::test {
namespace {

struct kafka {
  static constexpr length_field length{.offset = 0, .width = 4};
  static constexpr id_field id{.offset = 8, .width = 4, .reply_offset = 4};
};

struct cassandra {
  static constexpr length_field length{.offset = 5, .width = 4};
  static constexpr id_field id{.offset = 2, .width = 2, .max = 32767};
  static bool is_push(std::string_view frame) { return frame.substr(2, 2) == "\xff\xff"; }
};

struct dubbo {
  static constexpr length_field length{.offset = 12, .width = 4};
  static constexpr id_field id{.offset = 4, .width = 8};
};

struct space_packet {
  static constexpr length_field length{.offset = 4, .width = 2, .adjust = 1};
  static constexpr auto matching = ringmux::matching::none;
};

/// Its length counts the whole frame.
template <std::size_t Width, std::endian Order>
struct sized {
  static constexpr length_field length{.offset = 1, .width = Width, .order = Order, .adjust = -1 - std::int64_t{Width}};
  static constexpr id_field id{.offset = 1 + Width, .width = Width, .order = Order};
};

/// A device on a noisy line: [a5 5a][length][id][body], with three ids and room for two calls.
struct synced {
  static constexpr length_field length{.offset = 2, .width = 1};
  static constexpr id_field id{.offset = 3, .width = 1, .min = 7, .max = 9};
  static constexpr std::size_t max_in_flight = 2;

  static cut cut_frame(std::string_view held) {
    if (held.front() != '\xa5') return cut::noise(std::min(held.find('\xa5'), held.size()));
    if (held.size() >= 2 && held[1] != '\x5a') return cut::noise(1);
    return cut_by_length(length, held);
  }
};

/// [varint count of the bytes that follow][u16 id][body]
struct varint_framed {
  static constexpr id_range ids{.min = 1, .max = 65535};

  static std::size_t prefix_size(std::string_view frame) {
    return static_cast<std::size_t>(std::ranges::find_if(frame, [](char byte) { return (byte & 0x80) == 0; }) -
                                    frame.begin()) +
           1;
  }
  static cut cut_frame(std::string_view held) {
    const std::size_t prefix = prefix_size(held.substr(0, 10));
    return prefix > held.size() ? cut::incomplete() : cut::frame(prefix + reader::of_view(held).read_varint());
  }
  static std::uint64_t read_id(std::string_view frame) {
    return reader::of_view(frame.substr(prefix_size(frame))).read<std::uint16_t>();
  }
  static void write_id(std::span<char> head, std::uint64_t id) {
    const std::size_t at = prefix_size({head.data(), head.size()});
    head[at] = static_cast<char>(id >> 8);
    head[at + 1] = static_cast<char>(id);
  }

  static void encode_request(writer& out, const bytes& body) {
    out.write_varint(2 + body.size());
    out.write_zeros(2);
    out.write(body);
  }
  static void encode_reply(writer& out, std::string_view /*request*/, const bytes& body) { encode_request(out, body); }
  static bytes decode_request(reader& in, std::type_identity<bytes> /*request*/) {
    in.skip(prefix_size(in.peek()) + 2);
    return in.read_rest();
  }
  static bytes decode_reply(reader& in, std::type_identity<bytes> request) { return decode_request(in, request); }
};

task<bytes> after_a_while(bytes reply, std::size_t salt) {
  co_await sleep(std::chrono::microseconds(salt * 7919 % 2000));
  co_return reply;
}

/// Makes many calls whose answers come in another order, and checks that each gets its own body.
template <class P>
void check_over_sockets(std::size_t request_header, std::size_t reply_header) {
  runtime cores;
  const server echo = serve<P>(cores, any_port, [=](const bytes& request) {
    return after_a_while(std::string(reply_header, '\0') + request.slice(request_header).str(), request.size());
  });
  const pool<P> client(cores, echo.address(), {.channels = 1, .timeout = patience});
  const auto body = [](std::size_t i) { return std::string(i, static_cast<char>('a' + (i % 26))); };
  std::vector<future<result<bytes>>> replies(200);
  for (std::size_t i = 0; i < replies.size(); ++i)
    replies[i] = client.call(std::string(request_header, '\0') + body(i));
  for (std::size_t i = 0; i < replies.size(); ++i) REQUIRE(replies[i].get().value().slice(reply_header) == body(i));
}

template <std::size_t Width>
void check_width() {
  const auto check = [](auto harness, bool big) {
    const auto field = [big](char low) {
      return big ? std::string(Width - 1, '\0') + low : low + std::string(Width - 1, '\0');
    };
    const bytes frame = harness.request_frame("v" + std::string(2 * Width, '?') + "body", 9);
    CHECK(frame == "v" + field(5 + (2 * Width)) + field(9) + "body");
    CHECK(harness.feed_every_split(frame.str() + frame.str()).value() == frames{frame, frame});
    CHECK(harness.id_of(frame) == 9U);
    CHECK(failure_of(harness.feed("v" + field(2) + field(9))) == Contains("bad_frame: a frame of 2 bytes is shorter"));
  };
  check(protocol_harness<sized<Width, std::endian::big>>(), true);
  check(protocol_harness<sized<Width, std::endian::little>>(), false);
}

TEST_SUITE_BEGIN("description");

TEST_CASE("fields have 1 to 8 bytes, in either order") {
  check_width<1>();
  check_width<3>();
  check_width<6>();
  check_width<8>();
  check_over_sockets<sized<3, std::endian::little>>(7, 7);
}

TEST_CASE("a length that is too large for its field or the limit is refused") {
  protocol_harness<sized<1, std::endian::big>> narrow;
  CHECK(narrow.request_frame(std::string(255, 'x')).size() == 255);
  CHECK(failure_of([&] { (void)narrow.request_frame(std::string(256, 'x')); }) == Contains("too_large"));
  CHECK(failure_of(protocol_harness<sized<8, std::endian::big>>().feed(std::string(17, '\xff'))) ==
        Contains("over the limit"));
}

TEST_CASE("Kafka's reply has its id at another offset") {
  protocol_harness<kafka> harness;
  const bytes request = harness.request_frame(hex("00000000 0012 0000 00000000 ffff"), 0x01020304);
  CHECK(request == hex("0000000a 0012 0000 01020304 ffff"));
  CHECK(harness.reply_frame(request, hex("00000000 00000000")) == hex("00000004 01020304"));
  check_over_sockets<kafka>(12, 8);
}

TEST_CASE("Dubbo's id has eight bytes and precedes the length") {
  CHECK(protocol_harness<dubbo>().request_frame(hex("dabb c2 00 0000000000000000 00000000 4e"), 0x0102030405060708) ==
        hex("dabb c2 00 0102030405060708 00000001 4e"));
  check_over_sockets<dubbo>(16, 16);
}

TEST_CASE("Cassandra's events are pushes") {
  protocol_harness<cassandra> harness;
  CHECK(harness.request_frame(hex("04 00 0000 05 ffffffff"), 32767) == hex("04 00 7fff 05 00000000"));
  CHECK(harness.id_of(hex("84 00 7fff 06 00000000")) == 32767U);
  CHECK_FALSE(harness.id_of(hex("84 00 ffff 0c 00000000")).has_value());
  check_over_sockets<cassandra>(9, 9);
}

TEST_CASE("space packets go one way in each direction") {
  const bytes command = hex("1801 c000 0000 aa bb cc");
  const bytes sealed = hex("1801 c000 0002 aa bb cc");
  CHECK(protocol_harness<space_packet>().request_frame(command) == sealed);

  runtime cores;
  const server craft =
      serve<space_packet>(cores, any_port, [](const bytes& packet, const peer& ground) { ground.push(packet); });
  const channel<space_packet> link(cores, craft.address());
  CHECK(failure_of(link.send(hex("1801 c000 0000")).get()) == Contains("shorter than its header of 7: leave room"));
  link.send(command).get().value();
  CHECK(link.next(patience).get().value() == sealed);
}

TEST_CASE("a cutter skips noise to the next sync word") {
  const bytes frame = hex("a55a 02 07 11");
  CHECK(protocol_harness<synced>().feed_every_split(hex("00 a5 a5 a55a020711 ff a5 00 a55a020711 a5").view()).value() ==
        frames{frame, frame});
}

TEST_CASE("calls keep to the protocol's ids and its cap") {
  std::set<int> ids;
  int running = 0;
  int most_running = 0;
  runtime cores;
  const server device = serve<synced>(cores, any_port, [&](bytes request) -> task<bytes> {
    ids.insert(request.view()[3]);
    most_running = std::max(most_running, ++running);
    co_await sleep(1ms);
    --running;
    co_return request;
  });
  const pool<synced> client(cores, device.address(), {.channels = 1, .timeout = patience});
  std::vector<future<result<bytes>>> replies(30);
  for (std::size_t i = 0; i < replies.size(); ++i) replies[i] = client.call(fmt::format("\xa5\x5a..{}", i));
  for (std::size_t i = 0; i < replies.size(); ++i) CHECK(replies[i].get().value().slice(4) == std::to_string(i));
  CHECK(ids == std::set{7, 8, 9});
  CHECK(most_running <= 2);
}

TEST_CASE("a protocol may have its own cutter, ids and codec") {
  protocol_harness<varint_framed> harness;
  const bytes frame = harness.request_frame(std::string(298, 'x'), 0x0102);
  CHECK(frame.view().starts_with("\xac\x02\x01\x02x"));
  CHECK(harness.feed_every_split(frame.str() + frame.str()).value() == frames{frame, frame});
  check_over_sockets<varint_framed>(0, 0);
}

TEST_CASE("replies match by order around sends, pushes and errors") {
  runtime cores;
  const auto handler = [](bytes line, const peer& client) -> task<bytes> {
    if (line.view().ends_with("throw\n")) throw failure(errc::failed, "no");
    if (line == "push\n") client.push("*news\n");
    co_await sleep(line == "slow\n" ? 5ms : 0ms);
    co_return line;
  };
  const server echo = serve<lines>(cores, any_port, handler, {.protocol = lines{.error_prefix = "sorry: "}});
  const channel<lines> link(cores, echo.address(), {.timeout = patience});
  auto slow = link.call("slow\n");
  auto answered = link.send("answered\n");
  auto unanswered = link.send("!unanswered\n");
  auto failing = link.send("!throw\n");
  auto thrown = link.call("throw\n");
  CHECK(link.call("push\n").get().value() == "push\n");
  CHECK(slow.get().value() == "slow\n");
  CHECK(thrown.get().value() == "sorry: no\n");
  CHECK(link.next(patience).get().value() == "*news\n");
  CHECK((answered.get() && unanswered.get() && failing.get()));
  CHECK(link.stats().connections_opened == 1);
}

TEST_CASE("the answer to a send with the protocol's send_id is a push") {
  protocol_harness<seq> harness;
  CHECK_FALSE(harness.id_of(harness.reply_frame(harness.request_frame("a", seq::send_id), "b")).has_value());
  CHECK(harness.id_of(harness.reply_frame(harness.request_frame("a", 5), "b")) == 5U);
}

TEST_CASE("a reader and a writer agree on every kind of number, and stop at their bounds") {
  const bytes written = to_bytes([](writer& out) {
    out.write(std::int16_t{-2});
    out.write(1.5F, std::endian::little);
    out.write_unsigned(0x010203, 3);
    out.write_varint(~std::uint64_t{0});
  });
  CHECK(written == hex("fffe 0000c03f 010203 ffffffffffffffffff01"));
  reader in(written);
  CHECK(in.read<std::int16_t>() == -2);
  CHECK(in.read<float>(std::endian::little) == 1.5F);
  CHECK(in.read_unsigned(3) == 0x010203);
  CHECK(in.read_varint() == ~std::uint64_t{0});
  CHECK(failure_of([&] { in.skip(1); }) == Contains("bad_frame: the frame ends too soon"));
  CHECK(failure_of([] { reader::of_view(std::string(11, '\xff')).read_varint(); }) == Contains("more than 64 bits"));
  CHECK(failure_of([] { reader::of_view("123456789").read_unsigned(9); }) == Contains("1 to 8 bytes"));
  CHECK(failure_of([] { (void)to_bytes([](writer& out) { out.write_unsigned(256, 1); }); }) == Contains("too_large"));
}

TEST_SUITE_END();

}  // namespace
}  // namespace ringmux::test

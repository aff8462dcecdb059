// The tests that docs/your-own-protocol.md writes for counters.hpp.
#include "counters.hpp"

#include <doctest/doctest.h>

#include <map>
#include <ringmux/testing/protocol_harness.hpp>

namespace counters {
namespace {

using namespace std::literals;

struct fake_service {
  std::map<std::string, std::int64_t> totals;

  ringmux::result<total> operator()(const ringmux::bytes& request) {
    ringmux::reader in(request);
    if (in.read<code>() == code::login) {
      if (in.peek() != "sesame") return ringmux::error(ringmux::errc::rejected, "unknown token");
      return total{0};
    }
    const std::string name(in.read_view(in.read<std::uint8_t>()));
    return total{totals[name] += in.read<std::int64_t>()};
  }
};

TEST_SUITE_BEGIN("guide");

TEST_CASE("whole frames get their length and id") {
  ringmux::runtime runtime;
  auto server = ringmux::serve<frames>(runtime, "127.0.0.1:0", [](ringmux::bytes frame) { return frame; });
  ringmux::pool<frames> pool{runtime, server.address()};
  ringmux::bytes reply = pool.call("......hello").get().value();
  CHECK(reply.view().starts_with("\0\0\0\7"sv));
  CHECK(reply.view().ends_with("hello"));
}

TEST_CASE("the bytes are those of the specification") {
  ringmux::testing::protocol_harness<protocol> harness;
  const add request{"a", 5};
  CHECK(harness.request_frame(request, 9) == "\0\0\0\15\0\11\2\1a\0\0\0\0\0\0\0\5"sv);

  const auto replies = harness.feed_every_split("\0\0\0\5\0\11\377no\0\0\0\4\0\12\0\0"sv).value();
  REQUIRE(replies.size() == 2);
  CHECK(harness.read_reply(request, replies[0]).error().cause() == "no");
  CHECK(harness.read_reply(request, replies[1]).error().kind() == ringmux::errc::bad_frame);
}

TEST_CASE("the SDK counts, once it has logged in") {
  ringmux::runtime runtime;
  auto server = ringmux::serve<protocol>(runtime, "127.0.0.1:0", fake_service{});

  client sdk(runtime, server.address(), "sesame");
  CHECK(sdk.add("visits", 3).get()->value == 3);
  CHECK(sdk.get("visits").get()->value == 3);
  CHECK(sdk.get(std::string(256, 'x')).get().error().kind() == ringmux::errc::too_large);

  client stranger(runtime, server.address(), "barley");
  CHECK(stranger.get("visits").get().error().kind() == ringmux::errc::rejected);
}

TEST_SUITE_END();

}  // namespace
}  // namespace counters

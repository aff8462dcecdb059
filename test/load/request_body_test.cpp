// The bodies that callers send, and how a wrong echo is told from a right one.
#include <doctest/doctest.h>

#include <ringmux/load/request_body.hpp>
#include <set>

namespace ringmux::load {
namespace {

TEST_CASE("a body of any size matches its own token, and as far as the token fits no other") {
  for (const std::size_t size : {0U, 1U, 7U, 8U, 9U, 15U, 16U, 4096U}) {
    CAPTURE(size);
    request_body body{size_mix{size}};
    const std::string first{body.with(1000)};
    std::set<std::string> seen;
    for (std::uint64_t token = 1000; token < 1256; ++token) seen.emplace(body.with(token));

    CHECK(first.size() == size);
    CHECK(seen.size() == (size == 0 ? 1 : 256));
    CHECK(body.is_echo(first, 1000));
    CHECK(body.is_echo(first, 1000 + (std::uint64_t{1} << 63)) == (size < 8));
    CHECK_FALSE(body.is_echo(first + '!', 1000));
  }
}

TEST_CASE("a reply that is cut short, spliced from two, or has any byte changed is no echo") {
  request_body body{size_mix{40}};
  const std::string own{body.with(1)};
  const std::string other{body.with(2)};
  CHECK_FALSE(body.is_echo(own.substr(0, 39), 1));
  CHECK_FALSE(body.is_echo(own.substr(0, 20) + other.substr(20), 1));
  for (std::size_t at = 0; at < own.size(); ++at) {
    std::string changed = own;
    ++changed[at];
    CHECK_FALSE(body.is_echo(changed, 1));
  }
}

TEST_CASE("a mix gives each size its weight, and a body does not depend on those before it") {
  const size_mix sizes{{{.least = 4, .most = 4, .weight = 3}, {.least = 16, .most = 40, .weight = 1}}};
  request_body body{sizes};
  std::multiset<std::size_t> seen;
  for (std::uint64_t token = 0; token < 4000; ++token) {
    seen.insert(body.with(token).size());
    REQUIRE(request_body{sizes}.is_echo(body.with(token), token));
  }
  CHECK(static_cast<double>(seen.count(4)) == doctest::Approx(3000).epsilon(0.03));
  CHECK(std::set(seen.begin(), seen.end()).size() == 1 + 25);
  CHECK(*seen.rbegin() == 40);
}

}  // namespace
}  // namespace ringmux::load

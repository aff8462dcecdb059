// The properties in parsers.cpp, on input that is nearly right.
#include "parsers.hpp"

#include <random>

#include "checks.hpp"

namespace ringmux::test {
namespace {

TEST_SUITE_BEGIN("parsers");

TEST_CASE("every parser keeps its properties on seeded mutations of good input") {
  std::mt19937 random(20270102);
  const auto below = [&random](std::size_t limit) { return random() % limit; };
  for (const parser& each : parsers()) {
    CAPTURE(std::string(each.name));
    int good = 0;
    constexpr int rounds = 1500;
    for (int round = 0; round < rounds; ++round) {
      std::string input = each.seeds[below(each.seeds.size())];
      for (std::size_t edits = below(4); edits > 0 && !input.empty(); --edits) {
        const std::size_t at = below(input.size());
        switch (below(5)) {
          case 0:
            input.erase(at, 1 + below(4));
            break;
          case 1:
            input.insert(at, input.substr(below(input.size()), below(16)));
            break;
          case 2:
            input[at] = "\0\1\x7f\x80\xff-9\n"[below(8)];
            break;
          case 3:
            input[at] = static_cast<char>(input[at] ^ (1 << below(8)));
            break;
          default:
            input[at] = static_cast<char>(random());
        }
      }
      CAPTURE(input);
      REQUIRE_NOTHROW(good += each.check(input) ? 1 : 0);
    }
    CHECK(good > rounds / 10);
    CHECK(good < rounds);
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace ringmux::test

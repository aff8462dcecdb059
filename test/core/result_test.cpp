// Results and errors.
#include "support/observe.hpp"

using namespace support;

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

TEST_CASE("asking a good result for its error says what to do instead") {
  const result<int> good = 7;
  CHECK_THROWS_WITH_AS((void)good.error(), doctest::Contains("test it first"), ringmux::setup_error);
  CHECK_THROWS_WITH_AS((void)result<>().error(), doctest::Contains("test it first"), ringmux::setup_error);
}

// docs/examples/protocols/shop.thrift, written without the Thrift compiler.
#pragma once

#include <map>
#include <ringmux/protocols/thrift.hpp>
#include <set>

namespace ringmux::test {

enum class condition : std::uint8_t { fresh = 1, used = 2 };

struct part {
  std::string name;
  std::int16_t count = 0;

  static void fields(auto& self, auto& field) {
    field(1, self.name);
    field(2, self.count);
  }
  friend bool operator==(const part&, const part&) = default;
};

struct item {
  std::string name;
  std::int64_t cents = 0;
  bool in_stock = false;
  std::optional<double> kilograms;
  std::vector<part> parts;
  std::map<std::string, std::int32_t> stock;
  std::set<std::int8_t> aisles;
  std::vector<bool> delivery_days;
  test::condition condition = condition::fresh;
  bytes picture;

  static void fields(auto& self, auto& field) {
    field(1, self.name);
    field(2, self.cents);
    field(3, self.in_stock);
    field(4, self.kilograms);
    field(5, self.parts);
    field(6, self.stock);
    field(7, self.aisles);
    field(8, self.delivery_days);
    field(9, self.condition);
    field(100, self.picture);
  }
  friend bool operator==(const item&, const item&) = default;
};

struct missing {
  std::string name;

  static void fields(auto& self, auto& field) { field(1, self.name); }
};

using echo = thrift::method<"echo", std::string(std::string)>;
using add = thrift::method<"add", void(item)>;
using find = thrift::method<"find", item(std::string), missing>;
using discontinue = thrift::oneway<"discontinue", thrift::numbered<5, std::string>>;

inline item bicycle() {
  return {.name = "bicycle",
          .cents = -5'000'000'000,
          .in_stock = true,
          .kilograms = 9.25,
          .parts = std::vector<part>(16, {"spoke", -300}),
          .stock = {{"north", 70'000}, {"south", -1}},
          .aisles = {-128, 3},
          .delivery_days = {true, false, true},
          .condition = condition::used,
          .picture = std::string_view("\0\xff", 2)};
}

}  // namespace ringmux::test

// The service that thrift_sdk.cpp calls. It uses every kind of type, since the tests share it.
namespace cpp shop

enum Condition {
  FRESH = 1,
  USED = 2,
}

struct Part {
  1: string name
  2: i16 count
}

struct Item {
  1: string name
  2: i64 cents
  3: bool in_stock
  4: optional double kilograms
  5: list<Part> parts
  6: map<string, i32> stock
  7: set<i8> aisles
  8: list<bool> delivery_days
  9: Condition condition = Condition.FRESH
  100: binary picture
}

exception Missing {
  1: string name
}

service Shop {
  string echo(1: string text)
  void add(1: Item item)
  Item find(1: string name) throws (1: Missing missing)
  oneway void discontinue(5: string name)
}

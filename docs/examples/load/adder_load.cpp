// The whole load tool, around a typed protocol of your own:
//
//   adder_load localhost:7000 --rate 20k --report adder.html
#include <ringmux/load.hpp>

// [u16 count of the bytes that follow][u16 id][body]
struct adder {
  static constexpr ringmux::length_field length{.offset = 0, .width = 2};
  static constexpr ringmux::id_field id{.offset = 2, .width = 2};
  static constexpr std::size_t body_offset = 4;
};

struct add_one {
  using reply = std::uint64_t;

  std::uint64_t number;

  void write(ringmux::writer& out) const { out.write(number); }
  static reply read_reply(ringmux::reader& in) { return in.read<std::uint64_t>(); }
};

// This and main are all that the tool needs: a call made from a token that no other call has, and a check of its reply.
struct adding {
  using protocol = adder;

  static auto call(const ringmux::pool<adder>& pool, ringmux::load::request_body& /*body*/, std::uint64_t token) {
    return pool.call(add_one{token});
  }
  static bool is_right(std::uint64_t sum, ringmux::load::request_body& /*body*/, std::uint64_t token) {
    return sum == token + 1;
  }
};

int main(int argc, char** argv) { return ringmux::load::run_tool(argc, argv, {ringmux::load::named<adding>("adder")}); }

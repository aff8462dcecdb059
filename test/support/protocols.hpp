// Small protocols that each exercise one thing which `seq` does not.
#pragma once

#include <ringmux/ringmux.hpp>
#include <string>

namespace support {

/// `[u8 length][u8 id][body]`, with ids 1 to 8 only.
struct tiny_ids {
  static constexpr ringmux::length_field length{.offset = 0, .width = 1};
  static constexpr ringmux::id_field id{.offset = 1, .width = 1, .min = 1, .max = 8};
  static constexpr std::size_t body_offset = 2;
};

/// `[u8 length][body]`, matched by order. A body that starts with '!' is a push, or a request that gets no reply.
struct in_order {
  static constexpr ringmux::length_field length{.offset = 0, .width = 1};
  static constexpr auto matching = ringmux::matching::by_order;
  static constexpr std::size_t body_offset = 1;

  static bool is_push(std::string_view frame) { return frame.substr(1).starts_with('!'); }
  static bool is_answered(std::string_view head) { return !is_push(head); }

  static std::string frame(std::string_view body) { return static_cast<char>(body.size()) + std::string(body); }
};

}  // namespace support

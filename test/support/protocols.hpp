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

/// Lines, answered in order. Those that begin with '!' get no answer, and the server's that begin with '*' are pushes.
struct lines {
  static constexpr auto matching = ringmux::matching::by_order;
  std::string error_prefix = "error: ";
  std::size_t searched = 0;

  ringmux::cut cut_frame(std::string_view held) {
    const std::size_t end = held.find('\n', searched);
    searched = end == std::string_view::npos ? held.size() : 0;
    return end == std::string_view::npos ? ringmux::cut::incomplete() : ringmux::cut::frame(end + 1);
  }
  static bool is_push(std::string_view frame) { return frame.starts_with('*'); }
  static bool is_answered(std::string_view head) { return !head.starts_with('!'); }
  void encode_error(ringmux::writer& out, std::string_view /*request*/, const ringmux::error& cause) const {
    out.write(fmt::format("{}{}\n", error_prefix, cause));
  }
};

}  // namespace support

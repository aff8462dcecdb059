// The default protocol.
#pragma once

#include <cstddef>
#include <cstdint>
#include <ringmux/wire/fields.hpp>

namespace ringmux {

/// `[u32 big-endian count of the bytes that follow][u32 big-endian sequence number][body]`. A reply carries its
/// request's number; sends and pushes carry 0. Requests and replies are the bodies.
struct seq {
  static constexpr length_field length{.offset = 0, .width = 4};
  static constexpr id_field id{.offset = 4, .width = 4, .min = 1};
  static constexpr std::uint64_t send_id = 0;
  static constexpr std::size_t body_offset = 8;
};

}  // namespace ringmux

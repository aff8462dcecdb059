// A protocol that is described on the command line: where its fields are, and its requests.
#pragma once

#include <cstdint>
#include <optional>
#include <ringmux/wire/fields.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ringmux::load {

// The readers throw `usage_error` with the cause.

/// `OFFSET:WIDTH`, then any of `,le`, `,be` and `,adjust=N`.
[[nodiscard]] length_field parse_length_field(std::string_view text);

/// `OFFSET:WIDTH`, then any of `,le`, `,be` and `,reply=OFFSET`.
[[nodiscard]] id_field parse_id_field(std::string_view text);

/// Keeps as much of the value as fits.
void write_field(std::span<char> field, std::endian order, std::uint64_t value) noexcept;
[[nodiscard]] std::uint64_t read_field(std::string_view field, std::endian order) noexcept;

struct frame_layout {
  length_field length;
  /// Without one, replies match by order.
  std::optional<id_field> id;
  /// Where each request gets a number of its own, which its reply must repeat.
  std::optional<id_field> token;

  /// Throws if two fields overlap.
  void check() const;

  /// One frame. A length field of zero is filled in; any other must be true.
  [[nodiscard]] std::string frame_from_hex(std::string_view text) const;

  /// A frame on each line that has more than a `#` comment.
  [[nodiscard]] std::vector<std::string> frames_from_lines(std::string_view text) const;

  /// Frames as they go over the wire, one after another.
  [[nodiscard]] std::vector<std::string> frames_from_stream(std::string_view stream) const;
};

}  // namespace ringmux::load

// What a protocol is: the members that ringmux looks for in it, and the checks on them.
#pragma once

#include <algorithm>
#include <concepts>
#include <optional>
#include <ringmux/wire/fields.hpp>
#include <span>
#include <string_view>

namespace ringmux::detail {

template <class P>
concept declares_length = requires { length_field{P::length}; };

template <class P>
concept cuts_frames = requires(P& protocol, std::string_view held) {
  { protocol.cut_frame(held) } -> std::same_as<cut>;
};

template <class P>
concept declares_id = requires { id_field{P::id}; };

template <class P>
concept handles_ids = requires(P& protocol, std::string_view frame, std::span<char> head, std::uint64_t id) {
  { protocol.read_id(frame) } -> std::convertible_to<std::uint64_t>;
  protocol.write_id(head, id);
};

template <class P>
concept declares_matching = requires { ringmux::matching{P::matching}; };

template <class P>
concept knows_pushes = requires(P& protocol, std::string_view frame) {
  { protocol.is_push(frame) } -> std::convertible_to<bool>;
};

template <class P>
concept knows_answered = requires(P& protocol, std::string_view head) {
  { protocol.is_answered(head) } -> std::convertible_to<bool>;
};

/// The facts about a protocol that the engine goes by.
struct protocol_traits {
  ringmux::matching matching = ringmux::matching::by_id;
  id_range ids;
  std::optional<std::uint64_t> send_id;
  std::size_t max_in_flight = std::numeric_limits<std::size_t>::max();
  std::size_t body_offset = 0;
  std::size_t request_header = 1;  // the fewest bytes in a frame
  std::size_t reply_header = 1;
};

template <class P>
inline constexpr protocol_traits traits_of = [] {
  protocol_traits traits;
  if constexpr (declares_matching<P>) traits.matching = P::matching;
  if constexpr (requires { id_range{P::ids}; }) traits.ids = P::ids;
  if constexpr (requires { P::send_id; }) traits.send_id = std::optional<std::uint64_t>(P::send_id);
  if constexpr (requires { P::max_in_flight; }) traits.max_in_flight = P::max_in_flight;
  if constexpr (requires { P::body_offset; }) traits.body_offset = P::body_offset;
  std::size_t header = std::max<std::size_t>(traits.body_offset, 1);
  if constexpr (declares_length<P>) header = std::max(header, P::length.offset + P::length.width);
  traits.request_header = traits.reply_header = header;
  if constexpr (declares_id<P>) {
    traits.ids = {P::id.min, P::id.max};
    traits.request_header = std::max(header, P::id.offset + P::id.width);
    traits.reply_header = std::max(header, P::id.reply_offset + P::id.width);
  }
  return traits;
}();

enum class protocol_mistake : std::uint8_t {
  none,
  not_copyable,
  no_framing,
  no_matching,
  two_matchings,
  bad_width,
  bad_id_range,
  overlap,
  far_field,
  send_id_in_range,
  no_calls_allowed,
};

constexpr bool overlaps(const length_field& length, std::size_t offset, std::size_t width) noexcept {
  return offset < length.offset + length.width && length.offset < offset + width;
}

/// The first one only, so that a mistake gives one error.
template <class P>
constexpr protocol_mistake first_mistake() noexcept {
  using enum protocol_mistake;
  constexpr protocol_traits traits = traits_of<P>;
  constexpr bool has_ids = declares_id<P> || handles_ids<P>;
  const auto is_width = [](std::size_t width) { return width >= 1 && width <= 8; };
  if (!std::copy_constructible<P> || !std::default_initializable<P>) return not_copyable;
  if (!declares_length<P> && !cuts_frames<P>) return no_framing;
  if (!has_ids && traits.matching == matching::by_id) return no_matching;
  if (has_ids && traits.matching != matching::by_id) return two_matchings;
  if constexpr (declares_length<P>) {
    if (!is_width(P::length.width)) return bad_width;
  }
  if constexpr (declares_id<P>) {
    if (!is_width(P::id.width)) return bad_width;
    if (P::id.max > largest_of_width(P::id.width)) return bad_id_range;
    if constexpr (declares_length<P>) {
      if (overlaps(P::length, P::id.offset, P::id.width) || overlaps(P::length, P::id.reply_offset, P::id.width))
        return overlap;
    }
  }
  if (traits.ids.min > traits.ids.max || traits.ids.max > id_range{}.max) return bad_id_range;
  if (std::max(traits.request_header, traits.reply_header) > head_limit) return far_field;
  if (traits.send_id >= traits.ids.min && traits.send_id <= traits.ids.max) return send_id_in_range;
  return traits.max_in_flight == 0 ? no_calls_allowed : none;
}

/// Stops the compilation with one line that says what is wrong with `P`.
template <class P>
constexpr bool check_protocol() noexcept {
  using enum protocol_mistake;
  constexpr protocol_mistake found = first_mistake<P>();
  static_assert(found != not_copyable,
                "a protocol must be default-constructible and copyable: each connection has one");
  static_assert(found != no_framing,
                "a protocol needs `static constexpr ringmux::length_field length{...};`, "
                "or `ringmux::cut cut_frame(std::string_view)`");
  static_assert(found != no_matching,
                "a protocol needs `static constexpr ringmux::id_field id{...};`, or read_id and write_id, "
                "or `static constexpr auto matching = ringmux::matching::by_order;` (or none)");
  static_assert(found != two_matchings, "a protocol with an id cannot also match by order, or have no replies");
  static_assert(found != bad_width, "a field's width is 1 to 8 bytes");
  static_assert(found != bad_id_range, "a protocol's ids need min <= max, and max must fit the field and 63 bits");
  static_assert(found != overlap, "a protocol's length and id fields overlap");
  static_assert(found != far_field, "a protocol's fields and body_offset must lie in the first 1,024 bytes of a frame");
  static_assert(found != send_id_in_range, "a protocol's send_id must be outside the range of ids that calls get");
  static_assert(found != no_calls_allowed, "a protocol's max_in_flight must be at least 1");
  return true;
}

}  // namespace ringmux::detail

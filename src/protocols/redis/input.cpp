// Cutting Redis's output into frames, and telling pushes from replies.
#include <ringmux/protocols/redis.hpp>

#include "protocols/redis/syntax.hpp"

namespace ringmux::resp {
namespace {

constexpr std::uint64_t most_missing = std::uint64_t{1} << 40;

/// An attribute has the form of a map, and precedes the value that it describes.
std::string_view without_attributes(std::string_view frame) {
  while (frame.starts_with('|')) {
    const std::optional<std::size_t> pairs = take_count(frame, '|');
    if (!pairs) throw_malformed("it ends in the middle of a value");
    for (std::size_t i = 0; i < 2 * *pairs; ++i) {
      const cut found = cutter().cut_frame(frame);
      if (found.what != cut::verdict::frame || found.size > frame.size())
        throw_malformed("it ends in the middle of a value");
      frame.remove_prefix(found.size);
    }
  }
  return frame;
}

bool is_confirmation(std::string_view kind) noexcept {
  return kind == "subscribe" || kind == "psubscribe" || kind == "ssubscribe" || kind == "unsubscribe" ||
         kind == "punsubscribe";
}

}  // namespace

cut cutter::cut_frame(std::string_view held) {
  std::size_t position = position_;
  std::uint64_t missing = missing_;
  while (missing > 0 && position < held.size()) {
    const char mark = held[position];
    const shape form = shape_of(mark);
    const std::size_t end = find_line_end(held, std::max(position, searched_));
    if (end == std::string_view::npos) {
      searched_ = held.size();
      break;
    }
    const std::string_view line = line_between(held, position, end);
    position = end + 1;
    if (form != shape::attributes) --missing;
    if (form == shape::line) continue;
    const std::optional<std::size_t> count = to_count(mark, line);
    if (!count) continue;
    if (form == shape::blob) {
      position += *count + 2;
    } else {
      missing += form == shape::list ? *count : 2 * *count;
      if (missing > most_missing) throw_malformed("it announces more elements than any frame can hold");
    }
  }
  if (missing == 0) {
    *this = {};
    return cut::frame(position);
  }
  position_ = position;
  missing_ = missing;
  return cut::incomplete();
}

void subscriptions::on_request(std::string_view head) noexcept {
  // Each command that subscribes has two words, and a name of 9 to 12 letters.
  constexpr std::size_t size_at = 5;
  if (head.size() > size_at && head[1] == '2' && (head[size_at] == '9' || head[size_at] == '1'))
    asked_ = asked_ || command::effect_of(head) == command::effect::subscribes;
}

// A command that subscribes gets one confirmation or one error, so its confirmation counts as its reply.
bool subscriptions::is_push(std::string_view frame) {
  if (!asked_ && !frame.starts_with('>') && !frame.starts_with('|')) [[likely]]
    return false;
  std::string_view rest = without_attributes(frame);
  if (take_count(rest, '>')) {
    if (!is_confirmation(take_word(rest))) return true;
    *this = {};  // this is RESP3, where no array is a push
    return false;
  }
  if (rest == "+RESET\r\n") to_channels_ = to_shard_channels_ = false;
  if (!asked_ || !take_count(rest, '*')) return false;
  const std::string_view kind = take_word(rest);
  const bool subscribed = to_channels_ || to_shard_channels_;
  const bool unasked = subscribed && kind == "sunsubscribe";
  if (is_confirmation(kind) || unasked) {
    // After the channel comes the number of subscriptions that are left.
    take_word(rest);
    if (const std::optional<std::size_t> left = take_count(rest, ':'))
      (kind == "ssubscribe" || unasked ? to_shard_channels_ : to_channels_) = *left > 0;
    return unasked;
  }
  return subscribed && (kind == "message" || kind == "pmessage" || kind == "smessage");
}

}  // namespace ringmux::resp

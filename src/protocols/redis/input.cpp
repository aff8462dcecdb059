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
  bool opened = opened_;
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
    // Redis 7.0 writes a push into the array of EXEC without counting it, which would shift the replies after it.
    if (mark == '>' && (opened || missing > 1)) throw_malformed("a push is inside another value");
    if (form != shape::attributes && --missing == 0) opened = true;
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
  opened_ = opened;
  return cut::incomplete();
}

void subscriptions::on_request(std::string_view head) {
  ++requests_;
  // Each command that subscribes has two words, and a name of 9 to 12 letters. Those that bound a transaction have one.
  constexpr std::size_t size_at = 5;
  if (head.size() <= size_at) return;
  const bool may_subscribe = head[1] == '2' && (head[size_at] == '9' || head[size_at] == '1');
  if (!may_subscribe && !head.starts_with("*1\r")) [[likely]]
    return;
  std::string_view rest = head;
  take_count(rest, '*');
  const std::string_view name = take_word(rest);
  if (is_word(name, "multi")) {
    in_transaction_ = true;
  } else if (is_word(name, "exec") || is_word(name, "discard") || is_word(name, "reset")) {
    in_transaction_ = false;
  } else if (may_subscribe && command::effect_of(head) == command::effect::subscribes) {
    const std::size_t size = take_count(rest, '$').value_or(0);
    asked_.push_back({std::string(name), std::string(rest.substr(0, size)), size, requests_, in_transaction_});
  }
}

bool subscriptions::is_push(std::string_view frame) {
  const bool may_be_push = to_channels_ || to_shard_channels_ || frame.starts_with('>') || frame.starts_with('|');
  if ((may_be_push || !asked_.empty()) && examine(frame)) [[unlikely]]
    return true;
  if (replies_ < requests_) ++replies_;
  if (!asked_.empty() && asked_.front().due <= replies_) asked_.pop_front();
  return false;
}

// A command that subscribes gets one confirmation or one error, so its confirmation counts as its reply.
bool subscriptions::examine(std::string_view frame) {
  std::string_view rest = without_attributes(frame);
  if (take_count(rest, '>')) {
    const std::string_view kind = take_word(rest);
    if (!is_confirmation(kind)) return true;
    (void)confirm(kind, take_word(rest));
    to_channels_ = to_shard_channels_ = false;  // this is RESP3, where no array is a push
    return false;
  }
  const auto is_queued = [this](const request& each) {
    return !each.confirmed && (each.in_transaction || each.due == replies_ + 1);
  };
  // Its confirmation would be hidden in the reply to EXEC, and the messages after that taken for replies.
  if (rest == "+QUEUED\r\n" && std::ranges::any_of(asked_, is_queued))
    throw failure(errc::bad_frame, "a Redis transaction cannot subscribe or unsubscribe: do that outside MULTI");
  if (rest == "+RESET\r\n") to_channels_ = to_shard_channels_ = false;
  if (!take_count(rest, '*')) return false;
  const std::string_view kind = take_word(rest);
  const bool subscribed = to_channels_ || to_shard_channels_;
  const bool unasked = subscribed && kind == "sunsubscribe";
  if (is_confirmation(kind) || unasked) {
    // After the channel comes the number of subscriptions that are left.
    const std::string_view channel = take_word(rest);
    const std::optional<std::size_t> left = take_count(rest, ':');
    if (left && (unasked || confirm(kind, channel)))
      (kind == "ssubscribe" || unasked ? to_shard_channels_ : to_channels_) = *left > 0;
    return unasked;
  }
  return subscribed && (kind == "message" || kind == "pmessage" || kind == "smessage");
}

// Stored data can look like a confirmation. Even if some did, the real one still counts when it is due.
bool subscriptions::confirm(std::string_view kind, std::string_view channel) noexcept {
  const auto found = std::ranges::find_if(asked_, [&](const request& each) {
    return (!each.confirmed || each.due == replies_ + 1) && is_word(each.name, kind) &&
           channel.size() == each.channel_size && channel.starts_with(each.channel_start);
  });
  if (found == asked_.end()) return false;
  found->confirmed = true;
  return true;
}

}  // namespace ringmux::resp

#include "wire/frame_cutter.hpp"

#include <algorithm>

namespace ringmux::detail {
namespace {

constexpr std::size_t smallest_landing = std::size_t{16} << 10;

/// A length field alone gets this much memory. Beyond it, memory follows what has really arrived.
constexpr std::size_t trusted_size = std::size_t{1} << 20;
constexpr std::size_t growth_on_trust = 16;

}  // namespace

frame_cutter::frame_cutter(format& protocol, frame_kind incoming, std::size_t max_frame_size) noexcept
    : format_(protocol), smallest_(protocol.traits().header_of(incoming)), largest_(max_frame_size) {}

void frame_cutter::feed(const bytes& buffer, std::string_view data) {
  if (rest_.empty()) {
    rest_ = data;
    source_ = &buffer;
  } else if (data.data() == room().data()) {
    rest_ = {rest_.data(), rest_.size() + data.size()};
  } else if (frame_size_ > rest_.size()) {
    const std::size_t needed = std::min(frame_size_ - rest_.size(), data.size());
    append(data.substr(0, needed));
    queued_ = data.substr(needed);
    queued_source_ = &buffer;
  } else {
    append(data);
  }
}

[[gnu::noinline]] std::string_view frame_cutter::next_after(cut found) {
  while (found.what == cut::verdict::noise) {
    if (found.size == 0 || found.size > rest_.size())
      throw failure(errc::failed, "the protocol's cutter skipped no bytes, or more than it was shown");
    rest_.remove_prefix(found.size);
    if (rest_.empty()) return next_of_known_size();
    found = format_.cut_frame(rest_);
  }
  if (found.what == cut::verdict::incomplete) {
    if (rest_.size() < largest_) return {};
    throw failure(errc::bad_frame,
                  fmt::format("a frame does not end within the limit of {} bytes (max_frame_size)", largest_));
  }
  if (found.size < smallest_) throw_short_frame(errc::bad_frame, found.size, smallest_);
  if (found.size > largest_)
    throw failure(errc::bad_frame,
                  fmt::format("a frame of {} bytes is over the limit of {} (max_frame_size)", found.size, largest_));
  frame_size_ = found.size;
  return next_of_known_size();
}

[[gnu::noinline]] std::string_view frame_cutter::next_of_known_size() {
  if (frame_size_ != 0 && frame_size_ <= rest_.size()) return take(std::exchange(frame_size_, 0));
  if (queued_.empty()) return {};
  rest_ = std::exchange(queued_, {});
  source_ = queued_source_;
  return next();
}

void frame_cutter::hold_rest() {
  if (source_ != &held_) {
    held_ = {};
    source_ = &held_;
    append(std::exchange(rest_, {}));
  }
  append(std::exchange(queued_, {}));
  if (rest_.empty()) {
    held_ = {};
  } else if (held_.size() / growth_on_trust > std::max(rest_.size(), frame_size_)) {
    reserve(rest_.size());  // a few bytes must not keep the memory of the large frame before them
  }
}

std::span<char> frame_cutter::room() noexcept {
  if (rest_.empty()) return {};
  const auto used = static_cast<std::size_t>(rest_.data() + rest_.size() - held_.data());
  return {bytes_access::writable(held_) + used, held_.size() - used};
}

void frame_cutter::append(std::string_view data) {
  if (data.empty()) return;
  if (room().size() < data.size()) reserve(rest_.size() + data.size());
  char* const end = const_cast<char*>(rest_.data()) + rest_.size();
  std::ranges::copy(data, end);
  rest_ = {rest_.data(), rest_.size() + data.size()};
}

/// Moves what is held to a buffer with room for at least `size` bytes.
void frame_cutter::reserve(std::size_t size) {
  const std::size_t trusted = std::max(trusted_size, growth_on_trust * size);
  bytes moved = bytes_access::buffer(frame_size_ >= size ? std::min(frame_size_, trusted) : size + (size / 2));
  std::ranges::copy(rest_, bytes_access::writable(moved));
  rest_ = {moved.data(), rest_.size()};
  held_ = std::move(moved);
}

std::span<char> frame_cutter::landing() {
  if (rest_.empty() || frame_size_ < rest_.size() + smallest_landing) return {};
  if (room().empty()) reserve(rest_.size() + 1);
  return room().first(std::min(room().size(), frame_size_ - rest_.size()));
}

}  // namespace ringmux::detail

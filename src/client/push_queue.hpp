// The pushes and lost connections that a channel's user has not yet heard of, and the `next`s that wait for them.
#pragma once

#include <algorithm>
#include <deque>
#include <ringmux/core/bytes.hpp>
#include <ringmux/core/result.hpp>

#include "client/next_state.hpp"
#include "client/settings.hpp"

namespace ringmux::detail {

class push_queue {
 public:
  explicit push_queue(const channel_settings& bounds) : bounds_(bounds) {}

  /// From now on, unless the user chose otherwise, a full queue stops the reading instead of dropping.
  void add_reader(next_state& reader) noexcept {
    keeps_all_ = bounds_.when_full == when_full::stop_reading;
    readers_.push_back(reader);
  }

  [[nodiscard]] list<pending_call>& readers() noexcept { return readers_; }

  /// Ends as many readers as there are entries for.
  void hand_out(timer_queue& deadlines) noexcept {
    while (!readers_.empty() && !entries_.empty()) {
      auto& oldest = static_cast<next_state&>(*readers_.pop_front());
      deadlines.cancel(oldest);
      if (!oldest.dropped()) oldest.store_entry(pop_front());
      oldest.complete(wake::later);
    }
  }

  [[nodiscard]] bool stops_reading() const noexcept {
    return keeps_all_ && (entries_.size() >= bounds_.max_unread_pushes || bytes_ >= bounds_.max_unread_bytes);
  }

  /// Returns how many entries were dropped to make room.
  std::size_t push_back(result<bytes> entry) {
    bytes_ += size_of(entry);
    entries_.push_back({pushed_++, std::move(entry)});
    std::size_t dropped = 0;
    for (; !keeps_all_ && entries_.size() > 1 &&
           (entries_.size() > bounds_.max_unread_pushes || bytes_ > bounds_.max_unread_bytes);
         ++dropped)
      (void)pop_front();
    return dropped;
  }

  /// Returns an entry to its place.
  void put_back(numbered_push unread) {
    bytes_ += size_of(unread.entry);
    const auto place = std::ranges::lower_bound(entries_, unread.number, {}, &numbered_push::number);
    entries_.insert(place, std::move(unread));
  }

 private:
  numbered_push pop_front() noexcept {
    numbered_push oldest = std::move(entries_.front());
    entries_.pop_front();
    bytes_ -= size_of(oldest.entry);
    return oldest;
  }

  static std::size_t size_of(const result<bytes>& entry) noexcept { return entry ? entry->size() : 0; }

  const channel_settings& bounds_;
  std::deque<numbered_push, block_allocator<numbered_push>> entries_;
  list<pending_call> readers_;
  std::uint64_t pushed_ = 0;
  std::size_t bytes_ = 0;
  bool keeps_all_ = false;
};

}  // namespace ringmux::detail

// Where replies match by order: holds those that are ready before their turn.
#pragma once

#include <cstdint>
#include <map>
#include <ringmux/core/bytes.hpp>
#include <ringmux/server/responder.hpp>

namespace ringmux::detail {

class reply_order {
 public:
  [[nodiscard]] ticket issue() noexcept { return ticket{issued_++}; }
  [[nodiscard]] bool is_due(ticket request) const noexcept { return request == ticket{due_} && !broken_at(due_); }

  [[nodiscard]] std::size_t held() const noexcept { return early_.size(); }
  [[nodiscard]] std::size_t held_bytes() const noexcept { return held_bytes_; }

  /// An empty `reply` stands for none.
  void hold(ticket request, bytes reply) {
    if (broken_at(static_cast<std::uint64_t>(request))) return;
    held_bytes_ += reply.size();
    early_.emplace(request, std::move(reply));
  }

  /// The reply that was due has been dealt with. `write` gets those that were waiting for it.
  template <class Write>
  void advance(const Write& write) {
    for (++due_; !early_.empty() && is_due(early_.begin()->first); ++due_) {
      const bytes reply = std::move(early_.extract(early_.begin()).mapped());
      held_bytes_ -= reply.size();
      if (!reply.empty()) write(reply);
    }
  }

  /// This request will get no reply though it needs one, so any later reply would be taken for its.
  void break_at(ticket request) noexcept { end_ = std::min(end_, static_cast<std::uint64_t>(request)); }

 private:
  [[nodiscard]] bool broken_at(std::uint64_t number) const noexcept { return number >= end_; }

  std::uint64_t issued_ = 0;
  std::uint64_t due_ = 0;
  std::uint64_t end_ = std::numeric_limits<std::uint64_t>::max();
  std::map<ticket, bytes, std::less<>, block_allocator<std::pair<const ticket, bytes>>> early_;
  std::size_t held_bytes_ = 0;
};

}  // namespace ringmux::detail

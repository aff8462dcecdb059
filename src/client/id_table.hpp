// Lends out the sequence numbers of one connection. Not thread-safe: its core owns it.
#pragma once

#include <cstdint>
#include <ringmux/client/pending_call.hpp>
#include <vector>

namespace ringmux::detail {

/// What a reply's id led to.
struct match {
  enum class verdict : std::uint8_t { found, late, stray, to_a_send };

  verdict what;
  pending_call* call = nullptr;
};

/// Numbers go through their whole range before one is used again. A number's low bits index the table, and one whose
/// slot is taken is passed over, so a look-up is one step.
class id_table {
 public:
  explicit id_table(id_range range) noexcept : range_(range), next_(range.min) {}

  /// How many numbers are out, with the abandoned ones.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// A number that is not out; there must be one. It is not offered again before the others have been.
  [[nodiscard, gnu::always_inline]] std::uint64_t draw() {
    if (size_ >= full_at_) [[unlikely]]
      grow();
    while (true) {
      const std::uint64_t id = next_;
      next_ = id == range_.max ? range_.min : id + 1;
      if (slot_of(id) == vacant) return id;
    }
  }

  /// Lends the number that was drawn last. The call's binding must hold it.
  void lend(std::uint64_t id, pending_call& call) noexcept {
    slot_of(id) = reinterpret_cast<std::uintptr_t>(&call);
    ++size_;
  }

  /// Another call takes over a number that is out.
  void transfer(std::uint64_t id, pending_call& call) noexcept {
    slot_of(id) = reinterpret_cast<std::uintptr_t>(&call);
  }

  /// The caller has gone, but the reply may still come, so the number stays out.
  void abandon(std::uint64_t id) noexcept { slot_of(id) = abandoned(id); }

  /// Takes the number back, if it is out.
  [[gnu::always_inline]] match settle(std::uint64_t id) noexcept {
    if (size_ == 0 || id > range_.max) return {match::verdict::stray};
    slot& found = slot_of(id);
    if (found == vacant || id_in(found) != id) return {match::verdict::stray};
    --size_;
    pending_call* call = call_in(std::exchange(found, vacant));
    return {call != nullptr ? match::verdict::found : match::verdict::late, call};
  }

  /// For the calls whose replies follow that to `id`, if they come in order, as most do. Some number must be out.
  [[gnu::always_inline]] void prefetch_after(std::uint64_t id) noexcept {
    constexpr std::uint64_t lead = 8;
    prefetch_lines<4, 1>(slot_of(id + lead));
    if (pending_call* sooner = call_in(slot_of(id + (lead / 2)))) sooner->state().prefetch_waiter();
  }

  void for_each_call(function_ref<void(pending_call&)> visit) const;

  /// Gives back the memory of a table that has grown and is now empty.
  void trim() noexcept {
    if (size_ == 0 && slots_.size() > first_size) {
      slots_ = decltype(slots_)();
      full_at_ = 0;
    }
  }

 private:
  using slot = std::uint64_t;  // vacant, a call's address, or an abandoned number with the low bit set

  static constexpr slot vacant = 0;
  static constexpr std::size_t first_size = 16;

  static slot abandoned(std::uint64_t id) noexcept { return (id << 1) | 1; }
  static pending_call* call_in(slot held) noexcept {
    return (held & 1) != 0 ? nullptr : reinterpret_cast<pending_call*>(held);
  }
  static std::uint64_t id_in(slot held) noexcept { return (held & 1) != 0 ? held >> 1 : call_in(held)->bond().id; }

  slot& slot_of(std::uint64_t id) noexcept { return slots_[(id - range_.min) & mask_]; }
  void grow();

  id_range range_;
  std::uint64_t next_;
  std::vector<slot, block_allocator<slot>> slots_;
  std::size_t mask_ = 0;
  std::size_t size_ = 0;
  std::size_t full_at_ = 0;
};

}  // namespace ringmux::detail

// A number that one thread changes and any thread reads.
#pragma once

#include <atomic>
#include <cstdint>

namespace ringmux::detail {

/// Costs what a plain integer does: with one writer, no change needs to be an atomic read-modify-write.
class counter {
 public:
  [[nodiscard, gnu::always_inline]] std::uint64_t get() const noexcept {
    return value_.load(std::memory_order_relaxed);
  }
  [[gnu::always_inline]] void add(std::uint64_t count = 1) noexcept {
    value_.store(get() + count, std::memory_order_relaxed);
  }
  [[gnu::always_inline]] void subtract(std::uint64_t count = 1) noexcept {
    value_.store(get() - count, std::memory_order_relaxed);
  }

 private:
  std::atomic<std::uint64_t> value_ = 0;
};

}  // namespace ringmux::detail

// Keeps the large blocks that no thread's cache has room for.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <mutex>
#include <ringmux/core/block_cache.hpp>

#include "core/block_evictor.hpp"

namespace ringmux::detail {

/// The heap would give their pages back to the kernel, and faulting those in again takes longer than receiving into
/// them. All threads share it, since a frame is often dropped on another than the one that received it. Its lock costs
/// little beside filling such a block.
class alignas(cache_line) block_depot {
 public:
  static constexpr std::size_t smallest = std::size_t{32} << 10;

  /// These two pass sizes that are not kept on to the heap.
  [[nodiscard]] void* take(std::size_t size);
  void put(void* block, std::size_t size) noexcept;

  /// Gives all to the heap.
  void release() noexcept;

  [[nodiscard]] std::size_t size() const noexcept { return size_.load(std::memory_order_relaxed); }

 private:
  static constexpr std::size_t limit = std::size_t{128} << 20;

  std::mutex mutex_;
  std::atomic<std::size_t> size_ = 0;
  std::array<block_cache::free_block*, class_of(limit).index + 1> shelves_{};
  block_evictor evictor_;
};

}  // namespace ringmux::detail

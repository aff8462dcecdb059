#include "core/block_depot.hpp"

#include <utility>

namespace ringmux::detail {

void* block_depot::take(std::size_t size) {
  if (size > limit) return ::operator new(size);
  const size_class kind = class_of(size);
  if (kind.size >= smallest && this->size() >= kind.size) {
    const std::scoped_lock lock(mutex_);
    if (block_cache::free_block*& first = shelves_[kind.index]; first != nullptr) {
      size_.fetch_sub(kind.size, std::memory_order_relaxed);
      return std::exchange(first, first->next);
    }
  }
  return ::operator new(kind.size);
}

void block_depot::put(void* block, std::size_t size) noexcept {
  const size_class kind = class_of(size);
  if (kind.size < smallest || size > limit) return ::operator delete(block);
  // Rather than turning this one away, or sizes that are no longer wanted would keep the room.
  if (this->size() + kind.size > limit) release();
  const std::scoped_lock lock(mutex_);
  shelves_[kind.index] = ::new (block) block_cache::free_block{shelves_[kind.index]};
  size_.fetch_add(kind.size, std::memory_order_relaxed);
}

void block_depot::release() noexcept {
  std::unique_lock lock(mutex_);
  const shelves taken = std::exchange(shelves_, {});
  size_.store(0, std::memory_order_relaxed);
  lock.unlock();
  for (block_cache::free_block* first : taken)
    while (first != nullptr) ::operator delete(std::exchange(first, first->next));
}

}  // namespace ringmux::detail

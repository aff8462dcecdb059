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
  const std::scoped_lock lock(mutex_);
  if (this->size() + kind.size > limit)
    size_.fetch_sub(evictor_.evict(shelves_, this->size() + kind.size - limit, give_to_heap),
                    std::memory_order_relaxed);
  shelves_[kind.index] = ::new (block) block_cache::free_block{shelves_[kind.index]};
  size_.fetch_add(kind.size, std::memory_order_relaxed);
}

void block_depot::release() noexcept {
  const std::scoped_lock lock(mutex_);
  size_.fetch_sub(evictor_.evict(shelves_, limit, give_to_heap), std::memory_order_relaxed);
}

}  // namespace ringmux::detail

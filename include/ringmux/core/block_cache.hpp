// Per-thread free lists, so that calls, coroutine frames and buffers do not go to the heap once a program is warm.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <new>
#include <ringmux/core/compiler.hpp>

namespace ringmux::detail {

inline constexpr std::size_t largest_fine_block = 520;
inline constexpr std::size_t largest_small_block = 2048;  // larger ones come from the heap, and not from slabs
inline constexpr std::size_t largest_cached_block = std::size_t{2} << 20;

struct size_class {
  std::size_t index;
  std::size_t size;
};

/// The finest sizes are 16n + 8, which waste nothing beside a slab's label. Larger ones come four to each power of two.
constexpr size_class class_of(std::size_t size) noexcept {
  if (size <= largest_fine_block) return {(size + 7) / 16, ((size + 7) / 16 * 16) + 8};
  const auto shift = static_cast<std::size_t>(std::bit_width(size - 1)) - 3;
  const std::size_t steps = (size - 1) >> shift;
  return {(4 * shift) + steps + 1, (steps + 1) << shift};
}

/// The size that `allocate_block` really gives.
constexpr std::size_t block_size(std::size_t size) noexcept {
  return size > largest_cached_block ? size : class_of(size).size;
}

struct block_cache {
  struct free_block {
    free_block* next;
  };
  std::array<free_block*, class_of(largest_cached_block).index + 1> free{};

  // Bytes that may still be kept. Zero until the thread has arranged to clean up.
  std::size_t small_room = 0;
  std::size_t large_room = 0;

  std::size_t& room_for(std::size_t size) noexcept { return size <= largest_small_block ? small_room : large_room; }
};

extern constinit thread_local block_cache local_blocks;

/// Gives all that is kept back to the heap: this thread's blocks, and the large ones that all threads share.
void release_cached_blocks() noexcept;

/// The bytes that `release_cached_blocks` would give back.
std::size_t cached_block_bytes() noexcept;

/// For when this thread's cache has no such block, or no room for it.
[[nodiscard]] void* allocate_block_slowly(std::size_t size);
void free_block_slowly(void* block, std::size_t size) noexcept;

[[nodiscard]] inline void* allocate_block(std::size_t size) {
  const size_class kind = class_of(size);
  block_cache& cache = local_blocks;
  if (size > largest_cached_block || cache.free[kind.index] == nullptr) [[unlikely]]
    return allocate_block_slowly(size);
  block_cache::free_block* block = cache.free[kind.index];
  cache.free[kind.index] = block->next;
  cache.room_for(size) += kind.size;
  return block;
}

/// Any thread may free any block. Under AddressSanitizer nothing is kept, so that a use after free is seen.
inline void free_block(void* block, std::size_t size) noexcept {
  const size_class kind = class_of(size);
  block_cache& cache = local_blocks;
  if (size > largest_cached_block || cache.room_for(size) < kind.size) [[unlikely]]
    return free_block_slowly(block, size);
  cache.free[kind.index] = ::new (block) block_cache::free_block{cache.free[kind.index]};
  cache.room_for(size) -= kind.size;
}

/// A base that puts its objects in the block cache.
struct pooled {
  // An unsized delete would be preferred, and the size is needed
  static void* operator new(std::size_t size) { return allocate_block(size); }
  static void operator delete(void* block, std::size_t size) noexcept { free_block(block, size); }
  static void* operator new(std::size_t size, std::align_val_t alignment) { return ::operator new(size, alignment); }
  static void operator delete(void* block, std::align_val_t alignment) noexcept { ::operator delete(block, alignment); }
};

template <class T>
struct block_allocator {
  using value_type = T;

  block_allocator() = default;
  template <class U>
  explicit block_allocator(const block_allocator<U>& /*other*/) noexcept {}

  [[nodiscard]] T* allocate(std::size_t count) { return static_cast<T*>(allocate_block(count * sizeof(T))); }
  void deallocate(T* block, std::size_t count) noexcept { free_block(block, count * sizeof(T)); }
  bool operator==(const block_allocator&) const = default;
};

}  // namespace ringmux::detail

#include <ringmux/core/block_cache.hpp>
#include <utility>

#include "core/block_depot.hpp"

namespace ringmux::detail {

constinit thread_local block_cache local_blocks;

namespace {

constexpr std::size_t cache_limit = std::size_t{16} << 20;

enum class thread_phase : unsigned char { fresh, caching, exiting };
constinit thread_local thread_phase phase = thread_phase::fresh;

constinit block_depot depot;

void give_to_heap(void* block, std::size_t /*size*/) noexcept { ::operator delete(block); }
void give_to_depot(void* block, std::size_t size) noexcept { depot.put(block, size); }

void empty_cache(void (*give)(void* block, std::size_t size) noexcept) noexcept {
  for (std::size_t size = 1; size <= largest_cached_block; size = block_size(size) + 1) {
    block_cache::free_block*& first = local_blocks.free[class_of(size).index];
    while (first != nullptr) give(std::exchange(first, first->next), size);
  }
  local_blocks.room = phase == thread_phase::caching ? cache_limit : 0;
}

struct exit_hook {
  ~exit_hook() {
    phase = thread_phase::exiting;
    release_cached_blocks();
  }
};

}  // namespace

void* allocate_block_slowly(std::size_t size) { return depot.take(size); }

void free_block_slowly(void* block, std::size_t size) noexcept {
  if (phase == thread_phase::exiting) return ::operator delete(block);
  thread_local const exit_hook hook;
  if (size > largest_cached_block) return depot.put(block, size);
  phase = thread_phase::caching;
  empty_cache(give_to_depot);
  free_block(block, size);
}

void release_cached_blocks() noexcept {
  empty_cache(give_to_heap);
  depot.release();
}

std::size_t cached_block_bytes() noexcept {
  return (phase == thread_phase::caching ? cache_limit - local_blocks.room : 0) + depot.size();
}

}  // namespace ringmux::detail

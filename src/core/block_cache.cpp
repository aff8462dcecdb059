#include <ringmux/core/block_cache.hpp>

#include "core/block_depot.hpp"

namespace ringmux::detail {

constinit thread_local block_cache local_blocks;

namespace {

constexpr std::size_t cache_limit = std::size_t{16} << 20;

enum class thread_phase : unsigned char { fresh, caching, exiting };
constinit thread_local thread_phase phase = thread_phase::fresh;

constinit thread_local block_evictor local_evictor;
constinit block_depot depot;

struct exit_hook {
  ~exit_hook() {
    release_cached_blocks();
    local_blocks.room = 0;
    phase = thread_phase::exiting;
  }
};

}  // namespace

void* allocate_block_slowly(std::size_t size) { return depot.take(size); }

void free_block_slowly(void* block, std::size_t size) noexcept {
  if (phase == thread_phase::exiting) return ::operator delete(block);
  thread_local const exit_hook hook;
  if (size > largest_cached_block) return depot.put(block, size);
  if (phase == thread_phase::fresh) {
    phase = thread_phase::caching;
    local_blocks.room = cache_limit;
  } else {
    const auto give_to_depot = [](void* evicted, std::size_t its_size) { depot.put(evicted, its_size); };
    // A flood of small blocks empties it: the heap puts them back in order, and the next flood runs faster for that.
    const std::size_t wanted = size < block_depot::smallest ? cache_limit : block_size(size);
    local_blocks.room += local_evictor.evict(local_blocks.free, wanted, give_to_depot);
  }
  free_block(block, size);
}

void release_cached_blocks() noexcept {
  local_blocks.room += local_evictor.evict(local_blocks.free, cache_limit, give_to_heap);
  depot.release();
}

std::size_t cached_block_bytes() noexcept {
  return (phase == thread_phase::caching ? cache_limit - local_blocks.room : 0) + depot.size();
}

}  // namespace ringmux::detail

#include <ringmux/core/block_cache.hpp>
#include <span>

#include "core/block_depot.hpp"
#include "core/slab_arena.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): it is AddressSanitizer's
extern "C" [[gnu::weak]] int __asan_address_is_poisoned(const volatile void* address);

namespace ringmux::detail {

constinit thread_local block_cache local_blocks;

namespace {

/// Small blocks are kept in the order in which they were freed, which is quick only while they fit the CPU's cache.
/// Once they have not, they go back to their slabs sooner, until the thread needs some again.
constexpr std::size_t usual_small_limit = std::size_t{2} << 20;
constexpr std::size_t small_limit_in_a_flood = std::size_t{128} << 10;
constexpr std::size_t large_limit = std::size_t{16} << 20;

enum class thread_phase : unsigned char { fresh, caching, exiting };
constinit thread_local thread_phase phase = thread_phase::fresh;

constinit thread_local std::size_t small_limit = 0;
constinit thread_local slab_arena* local_arena = nullptr;
constinit thread_local block_evictor local_evictor;
constinit block_depot depot;

/// Then every block is the heap's, so that a use after free is seen. The library itself may be built without it.
bool under_address_sanitizer() noexcept { return &__asan_address_is_poisoned != nullptr; }

/// A lower limit must still leave room for what is kept.
void set_small_limit(std::size_t limit) noexcept {
  if (phase == thread_phase::caching) local_blocks.small_room += limit - std::exchange(small_limit, limit);
}

void put_back_small_blocks() noexcept {
  for (block_cache::free_block*& first : std::span(local_blocks.free).first(class_of(largest_small_block).index + 1))
    slab_arena::put_back(std::exchange(first, nullptr));
  local_blocks.small_room = small_limit;
}

template <class Give>
void evict_large_blocks(std::size_t wanted, Give give) noexcept {
  local_blocks.large_room += local_evictor.evict(local_blocks.free, wanted, give);
}

struct exit_hook {
  ~exit_hook() {
    release_cached_blocks();
    local_blocks.small_room = local_blocks.large_room = small_limit = 0;
    phase = thread_phase::exiting;
    if (local_arena != nullptr) local_arena->give_up();
  }
};

void begin_caching() noexcept {
  if (phase != thread_phase::fresh) return;
  thread_local const exit_hook hook;
  phase = thread_phase::caching;
  set_small_limit(usual_small_limit);
  local_blocks.large_room = large_limit;
}

void* allocate_small_block(size_class kind) {
  if (local_arena == nullptr) {
    local_arena = &slab_arena::acquire();
    if (phase == thread_phase::exiting) local_arena->give_up();
  }
  const slab_arena::chain taken = local_arena->take(kind);
  const std::size_t spare = (taken.count - 1) * kind.size;
  set_small_limit(usual_small_limit);
  if (local_blocks.small_room < spare) put_back_small_blocks();
  if (phase == thread_phase::exiting) {
    slab_arena::put_back(taken.first->next);
  } else {
    local_blocks.free[kind.index] = taken.first->next;
    local_blocks.small_room -= spare;
  }
  return taken.first;
}

}  // namespace

void* allocate_block_slowly(std::size_t size) {
  if (under_address_sanitizer()) return ::operator new(block_size(size));
  if (size > largest_small_block) return depot.take(size);
  begin_caching();
  return allocate_small_block(class_of(size));
}

void free_block_slowly(void* block, std::size_t size) noexcept {
  if (under_address_sanitizer()) return ::operator delete(block);
  begin_caching();
  if (size <= largest_small_block) {
    slab_arena::put_back(::new (block) block_cache::free_block{nullptr});
    put_back_small_blocks();
    return set_small_limit(small_limit_in_a_flood);
  }
  if (phase == thread_phase::exiting) return ::operator delete(block);
  if (size > largest_cached_block) return depot.put(block, size);
  if (local_blocks.large_room < block_size(size))
    evict_large_blocks(block_size(size), [](void* evicted, std::size_t its_size) { depot.put(evicted, its_size); });
  free_block(block, size);
}

void release_cached_blocks() noexcept {
  put_back_small_blocks();
  evict_large_blocks(large_limit, give_to_heap);
  depot.release();
}

std::size_t cached_block_bytes() noexcept {
  const std::size_t room = local_blocks.small_room + local_blocks.large_room;
  return (phase == thread_phase::caching ? small_limit + large_limit - room : 0) + depot.size();
}

}  // namespace ringmux::detail

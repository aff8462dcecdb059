#include <ringmux/core/block_cache.hpp>
#include <utility>

namespace ringmux::detail {

constinit thread_local block_cache local_blocks;

namespace {

constexpr std::size_t cache_limit = std::size_t{16} << 20;

enum class thread_phase : unsigned char { fresh, caching, exiting };
constinit thread_local thread_phase phase = thread_phase::fresh;

void empty_cache() noexcept {
  for (block_cache::free_block*& first : local_blocks.free)
    while (first != nullptr) ::operator delete(std::exchange(first, first->next));
}

struct exit_hook {
  ~exit_hook() {
    empty_cache();
    local_blocks.room = 0;
    phase = thread_phase::exiting;
  }
};

}  // namespace

bool reset_block_cache() noexcept {
  if (phase == thread_phase::exiting) return false;
  thread_local const exit_hook hook;
  phase = thread_phase::caching;
  empty_cache();
  local_blocks.room = cache_limit;
  return true;
}

std::size_t cached_block_bytes() noexcept {
  return phase == thread_phase::caching ? cache_limit - local_blocks.room : 0;
}

}  // namespace ringmux::detail

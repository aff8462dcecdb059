// Chooses which kept blocks go when room is needed.
#pragma once

#include <array>
#include <cstddef>
#include <ringmux/core/block_cache.hpp>
#include <utility>

namespace ringmux::detail {

/// Goes round the size classes, so that a size which is no longer wanted does not keep the room for ever.
class block_evictor {
 public:
  /// Passes blocks and their sizes to `give`, until they come to `wanted` bytes or none is left. Returns their sum.
  template <std::size_t Classes, class Give>
  std::size_t evict(std::array<block_cache::free_block*, Classes>& lists, std::size_t wanted, Give give) noexcept {
    std::size_t given = 0;
    for (std::size_t visited = 0; visited < Classes && given < wanted; ++visited) {
      last_ = class_of(last_.index + 1 < Classes ? last_.size + 1 : 1);
      for (block_cache::free_block*& first = lists[last_.index]; first != nullptr && given < wanted;
           given += last_.size)
        give(std::exchange(first, first->next), last_.size);
    }
    return given;
  }

 private:
  size_class last_{};
};

inline void give_to_heap(void* block, std::size_t /*size*/) noexcept { ::operator delete(block); }

}  // namespace ringmux::detail

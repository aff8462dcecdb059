// How much of the heap is in use.
#pragma once

#include <malloc.h>

#include <ringmux/core/block_cache.hpp>

namespace support {

/// With the allocator's overhead, and without what this thread keeps for reuse. It means nothing under a sanitizer.
inline std::size_t heap_in_use() {
  ringmux::detail::release_cached_blocks();
  const auto info = ::mallinfo2();
  return info.uordblks + info.hblkhd;
}

}  // namespace support

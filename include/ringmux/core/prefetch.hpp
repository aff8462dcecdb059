// Asking the CPU for memory that will soon be needed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <ringmux/core/compiler.hpp>

namespace ringmux::detail {

/// Fetches `Lines` cache lines, of which `Before` lie before `address`. Any address will do, also that of freed memory.
template <std::size_t Lines, std::size_t Before = 0>
[[gnu::always_inline]] inline void prefetch_lines(std::uintptr_t address) noexcept {
  for (std::size_t line = 0; line < Lines; ++line)
    __builtin_prefetch(reinterpret_cast<const void*>(address + ((line - Before) * cache_line)));
}

template <std::size_t Lines, std::size_t Before = 0>
[[gnu::always_inline]] inline void prefetch_lines(const void* address) noexcept {
  prefetch_lines<Lines, Before>(reinterpret_cast<std::uintptr_t>(address));
}

}  // namespace ringmux::detail

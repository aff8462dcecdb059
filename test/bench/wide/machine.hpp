// What the benchmark asks of the operating system.
#pragma once

#include <chrono>
#include <cstddef>
#include <ctime>
#include <ringmux/reactor/runtime.hpp>

namespace wide {

using nanoseconds = std::chrono::duration<double, std::nano>;

/// Keeps this thread, and those that it starts, on the first or second CPU that the process began with.
void pin_to(std::size_t cpu);

/// Its cores are on consecutive CPUs, from `first_cpu` on.
[[nodiscard]] ringmux::runtime pinned_runtime(const ringmux::runtime_options& options, std::size_t first_cpu);

/// The CPU clock of the runtime's first core.
[[nodiscard]] clockid_t cpu_clock_of(ringmux::runtime& runtime);

[[nodiscard]] nanoseconds read_clock(clockid_t clock);
[[nodiscard]] double page_faults();
void allow_many_descriptors();

}  // namespace wide

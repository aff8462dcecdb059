// The measurements that are not a cost for each operation. Each prints its own lines.
#pragma once

#include "machine.hpp"

namespace wide {

/// How much more two reactors do than one, beside the same for two processes.
void report_two_cores(nanoseconds run_length);

/// How close a pace keeps to its gap, and how much of a core a light load takes.
void report_light_load(nanoseconds run_length);

}  // namespace wide

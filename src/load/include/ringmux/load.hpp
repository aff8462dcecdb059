// Builds ringmux-load around a protocol of your own. Meson has it as dependency('ringmux-load').
#pragma once

#include <ringmux/load/caller.hpp>
#include <string>
#include <vector>

namespace ringmux::load {

/// A value of `--protocol`.
struct named_workload {
  std::string name;
  target_maker make_target;
};

/// Each caller gets a copy of `work`.
template <workload Workload>
[[nodiscard]] named_workload named(std::string name, Workload work = {}) {
  return {std::move(name), make_target_for(std::move(work))};
}

/// The whole tool, for `main` to return. The first workload is the default. Call it before any thread has started.
[[nodiscard]] int run_tool(int argc, char** argv, const std::vector<named_workload>& workloads);

}  // namespace ringmux::load

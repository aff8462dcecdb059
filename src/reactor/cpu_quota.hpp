// How much CPU time this process's cgroups allow it.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace ringmux::detail {

/// In cores, rounded up; nothing if there is no quota. `root` holds `proc` and `sys`.
[[nodiscard]] std::optional<std::size_t> cpu_quota(const std::filesystem::path& root);

}  // namespace ringmux::detail

// Choosing a runtime's driver, and starting its reactors on it.
#pragma once

#include <cstddef>
#include <memory>

#include "reactor/reactor_set.hpp"

namespace ringmux::detail {

/// All cores get the same driver. `first` is as for `reactor_set::start`. Throws `setup_error`.
[[nodiscard]] std::shared_ptr<reactor_set> start_reactors(const runtime_options& options, std::size_t first);

}  // namespace ringmux::detail

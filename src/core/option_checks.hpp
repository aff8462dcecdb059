// Refusing options that make no sense.
#pragma once

#include <cstddef>
#include <ringmux/core/error.hpp>
#include <ringmux/core/text.hpp>
#include <string_view>

namespace ringmux::detail {

inline void require_positive(std::string_view option, std::size_t value) {
  if (value == 0) throw setup_error(fmt::format("the option {} is 0, but must be at least 1", option));
}

inline void require_positive(std::string_view option, duration value) {
  if (value.count() <= 0)
    throw setup_error(fmt::format("the option {} is {}, but must be more than 0; for no limit, give ringmux::forever",
                                  option, to_string(value)));
}

}  // namespace ringmux::detail

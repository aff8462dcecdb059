// A protocol's numbered error, carried in the words of a ringmux error so that it can be read back.
#pragma once

#include <cstdint>
#include <optional>
#include <ringmux/core/error.hpp>
#include <string_view>

namespace ringmux::detail {

struct coded_error {
  std::int32_t code = 0;
  std::string_view text;
};

/// Of kind `rejected`: "<family> <code> (<name>)", and then ": <text>" if there is any. `name` has no parenthesis.
[[nodiscard]] error make_coded_error(std::string_view family, std::int32_t code, std::string_view name,
                                     std::string_view text = {});

/// Nothing unless `make_coded_error` made it for this family. The text lies in `cause`.
[[nodiscard]] std::optional<coded_error> read_coded_error(std::string_view family, const error& cause) noexcept;

}  // namespace ringmux::detail

// Turning values into text for people.
#pragma once

#include <ringmux/core/time.hpp>
#include <string>
#include <string_view>

namespace ringmux {

/// `text` made safe for a terminal or a log: control characters and bytes that are not UTF-8 become escapes such as
/// `\n` and `\x1b`.
[[nodiscard]] std::string printable(std::string_view text);

/// Such as "200ms" or "1.5s".
[[nodiscard]] std::string to_string(duration length);

}  // namespace ringmux

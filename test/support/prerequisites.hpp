// What a test needs of the machine. Where that is lacking, the whole test program ends there.
#pragma once

#include <string>
#include <string_view>

namespace support {

/// The exit status that Meson counts as a skip.
inline constexpr int skipped = 77;

/// For what no package brings, such as a privilege.
void skip_unless(bool possible, std::string_view lacking);

// Where CI=true these two fail instead of skipping, since all that they can lack should have been installed.

/// The path of a program that is installed.
[[nodiscard]] std::string installed(std::string_view program);

/// The path that Meson gave in this variable, for something that it builds only if it can.
[[nodiscard]] std::string built(const char* variable, std::string_view needs);

}  // namespace support

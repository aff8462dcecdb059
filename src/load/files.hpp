// The files that the user names. Failures are `std::system_error`s that name the file.
#pragma once

#include <string>
#include <string_view>

namespace ringmux::load {

/// Up to 1 GiB.
[[nodiscard]] std::string read_file(const std::string& path);

void write_file(const std::string& path, std::string_view contents);

/// For finding out before a run, not after it. Changes nothing.
void check_writable(const std::string& path);

}  // namespace ringmux::load

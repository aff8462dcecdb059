// The tool's two streams: results on stdout, complaints on stderr.
#pragma once

#include <cstddef>
#include <string_view>

namespace ringmux::load {

/// Flushes, since a script may be waiting for it. Throws `std::system_error` if it cannot be written.
void print_result(std::string_view text);

/// To stderr, as it is.
void print_note(std::string_view text) noexcept;

/// In columns. Zero unless the descriptor is a terminal that takes control codes.
[[nodiscard]] std::size_t terminal_width(int descriptor) noexcept;

/// One line, with the tool's name in front and control characters escaped.
void complain(std::string_view cause);

}  // namespace ringmux::load

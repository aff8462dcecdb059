#include "output.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <ringmux/core/text.hpp>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

namespace ringmux::load {

void print_result(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw std::system_error{errno, std::generic_category(), "cannot write to stdout"};
  }
}

void print_note(std::string_view text) noexcept {
  // Unlike fmt::print, this does not throw when stderr is closed, and there is nowhere left to report that.
  std::fwrite(text.data(), 1, text.size(), stderr);
}

std::size_t terminal_width(int descriptor) noexcept {
  const char* const kind = std::getenv("TERM");
  winsize size{};
  if ((kind != nullptr && std::string_view{kind} == "dumb") || ioctl(descriptor, TIOCGWINSZ, &size) != 0) return 0;
  return size.ws_col > 0 ? size.ws_col : 80;
}

void complain(std::string_view cause) { print_note(fmt::format("ringmux-load: {}\n", printable(cause))); }

}  // namespace ringmux::load

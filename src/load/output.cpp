#include "output.hpp"

#include <fmt/format.h>
#include <ringmux/ringmux.hpp>

#include <cerrno>
#include <cstdio>
#include <system_error>

namespace ringmux::load {

void print_result(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw std::system_error{errno, std::generic_category(), "cannot write to stdout"};
  }
}

void complain(std::string_view cause) {
  // Unlike fmt::print, this does not throw when stderr is closed, and there is nowhere left to report that.
  std::fputs(fmt::format("ringmux-load: {}\n", printable(cause)).c_str(), stderr);
}

}  // namespace ringmux::load

#include <cstdio>
#include <cstdlib>
#include <ringmux/core/error.hpp>
#include <ringmux/core/task.hpp>

namespace ringmux::detail {

constinit thread_local std::span<const char> newest_frame;

void stop_for_miscompiled_coroutine() noexcept {
  std::fputs(
      "ringmux: GCC 12 has miscompiled a coroutine that has co_await in the condition of an if, a loop or a switch, "
      "and no local variable. Name the value first: auto reply = co_await ...; if (reply) ...\n",
      stderr);
  std::abort();
}

void throw_already_used(const char* what) {
  if (what == nullptr) throw setup_error("take() needs a future that is ready: co_await it, or call get()");
  throw setup_error(fmt::format("this {0} is empty: a {0} can be used once, and not after it was moved from", what));
}

}  // namespace ringmux::detail

// GCC 12 miscompiles `outer`, and ringmux must say so instead of running it.
#include <ringmux/core/task.hpp>

namespace {

ringmux::task<bool> inner() { co_return true; }

ringmux::task<int> outer() {
  if (co_await inner()) co_return 1;
  co_return 0;
}

}  // namespace

int main() { return outer().valid() ? 0 : 1; }

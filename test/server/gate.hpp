// A handler that a test holds up.
#pragma once

#include <atomic>

#include "support/observe.hpp"

namespace support {

/// Counts its runs, which wait until it is opened.
struct gate {
  std::atomic<int> entered = 0;
  std::atomic<bool> open = false;

  auto handler() {
    return [this](bytes request) -> task<bytes> {
      for (++entered; !open;) co_await ringmux::sleep(1ms);
      co_return request;
    };
  }
};

}  // namespace support

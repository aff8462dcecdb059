// A clock that is cheap enough to ask for every call.
#pragma once

#include "reactor/reactor.hpp"

namespace ringmux::detail {

/// Keeps its reading until the core next sends, which it does after each batch and before it sleeps.
class batch_clock final : job {
 public:
  explicit batch_clock(reactor& core) noexcept : core_(core) {}

  [[nodiscard, gnu::always_inline]] time_point now() noexcept {
    if (!linked()) [[unlikely]]
      read();
    return now_;
  }

  /// Must come, on its core, before it is destroyed elsewhere.
  void forget() noexcept { unlink(); }

 private:
  void run() noexcept override {}

  [[gnu::noinline]] void read() noexcept {
    now_ = core_.io().now();
    core_.before_sending(*this);
  }

  reactor& core_;
  time_point now_;
};

}  // namespace ringmux::detail

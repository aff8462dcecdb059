// Raises a flag for the length of a block.
#pragma once

#include <utility>

namespace ringmux::detail {

class flag_guard {
 public:
  explicit flag_guard(bool& flag) noexcept : flag_(flag), before_(std::exchange(flag, true)) {}
  flag_guard(const flag_guard&) = delete;
  flag_guard& operator=(const flag_guard&) = delete;
  ~flag_guard() { flag_ = before_; }

 private:
  bool& flag_;
  bool before_;
};

}  // namespace ringmux::detail

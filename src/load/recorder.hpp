// Files the ends of one core's calls under the second in which they came.
#pragma once

#include <chrono>

#include "series.hpp"
#include "tally.hpp"

namespace ringmux::load {

/// A call is counted once, in its second, and each second is added to the total when it is over. Not thread-safe.
class recorder {
 public:
  /// What ends before `start` goes into the first second.
  explicit recorder(time_point start) : second_end_{start + std::chrono::seconds{1}} {}

  /// Where a call that ended then is to be counted. Time does not go back.
  [[nodiscard]] tally& at(time_point ended) {
    while (ended >= second_end_) [[unlikely]]
      close_second();
    return current_;
  }

  [[nodiscard]] tally total() const {
    tally all = closed_;
    all.merge(current_);
    return all;
  }

  [[nodiscard]] series seconds() const {
    series all = seconds_;
    all.push_back(second::of(current_));
    return all;
  }

 private:
  [[gnu::noinline]] void close_second() {
    seconds_.push_back(second::of(current_));
    closed_.merge(current_);
    current_ = {};
    second_end_ += std::chrono::seconds{1};
  }

  time_point second_end_;
  tally current_;
  tally closed_;
  series seconds_;
};

}  // namespace ringmux::load

// The way to one server's address, and what is wrong with it now.
#pragma once

#include <map>
#include <ringmux/testing/simulation.hpp>

#include "testing/simulation/timeline.hpp"

namespace ringmux::detail::simulated {

using testing::fault;

/// Hears that a socket or a listener may have something new. It must not act on it from inside the call.
class observer {
 public:
  virtual void on_change() noexcept = 0;

 protected:
  ~observer() = default;
};

class route {
 public:
  route(timeline& time, const testing::network_conditions& usual) noexcept : conditions(usual), time_(time) {}

  [[nodiscard]] timeline& time() const noexcept { return time_; }

  [[nodiscard]] bool suffers(fault what) const noexcept {
    const auto found = faults_end_.find(what);
    return found != faults_end_.end() && found->second > time_.now();
  }
  void suffer(fault what, time_point until) { faults_end_[what] = std::max(faults_end_[what], until); }
  void heal() noexcept { faults_end_.clear(); }

  /// For one segment.
  [[nodiscard]] duration delay() const noexcept {
    const std::chrono::duration<double> usual = time_.between(conditions.shortest_delay, conditions.longest_delay);
    return usual * (suffers(fault::lag) ? 100 : 1);
  }

  testing::network_conditions conditions;

 private:
  timeline& time_;
  std::map<fault, time_point> faults_end_;
};

}  // namespace ringmux::detail::simulated

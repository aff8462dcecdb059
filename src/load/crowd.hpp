// The callers of one core: when each calls, and what its call counts for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <ringmux/load/caller.hpp>
#include <vector>

#include "measurement.hpp"
#include "recorder.hpp"
#include "settings.hpp"

namespace ringmux::load {

/// Made and used on its core.
class crowd final : private referee {
 public:
  /// All cores get the same arguments. The first two outlive it.
  crowd(const call_target& target, const load_settings& settings, std::uint64_t first_token);

  /// Makes this core's share of the calls, and waits for those in flight, or a stall at the end would go unseen. Gives
  /// up if the target has been unreachable from the start. The warm-up runs from `start`.
  task<> run(time_point start);

  /// No call starts after this.
  void stop() noexcept;

  [[nodiscard]] tally so_far() const { return ends_.total(); }

  /// Once `run` has ended or been cancelled. Calls that were still in flight count as `cancelled`.
  [[nodiscard]] measurement finish();

 private:
  task<> call_in_turn();
  task<> call_on_schedule(scope& calls, time_point start);
  task<> call_once(turn current);

  /// Returns false if the run is over.
  bool begin(turn& next, time_point started) noexcept;
  bool count_reply(turn& current, bool right) override;
  void count_error(const turn& current, const error& failure);
  [[nodiscard]] bool is_measured(const turn& current, time_point ended) const noexcept;

  const call_target* target_;
  const load_settings* settings_;
  request_body body_;
  // The cores' tokens interleave, so that they differ even in a body too short for a whole one.
  std::uint64_t next_token_;
  std::uint64_t token_step_;
  std::uint64_t callers_;
  std::uint64_t calls_left_;
  std::uint64_t in_flight_ = 0;
  std::vector<std::unique_ptr<caller>> idle_;
  time_point warmup_end_;
  time_point end_ = time_point::max();
  time_point first_right_reply_ = time_point::max();
  time_point last_right_reply_;
  std::uint64_t warmup_ok_ = 0;
  bool reached_ = false;
  recorder ends_{time_point{}};
  histogram lag_;
  std::uint64_t unsent_ = 0;
};

}  // namespace ringmux::load

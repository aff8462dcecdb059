// The callers of one core: each makes one call after another and checks its reply.
#pragma once

#include <ringmux/ringmux.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "settings.hpp"
#include "tally.hpp"

namespace ringmux::load {

/// The same for every core. Read-only during the run.
struct plan {
  std::size_t callers = 0;
  std::size_t size = 0;
  std::uint64_t first_token = 0;
  std::chrono::steady_clock::time_point warmup_end;
  /// No call starts after this, but those in flight are waited for, or a stall at the end would go unseen.
  std::chrono::steady_clock::time_point end;
};

struct core_report {
  tally counts;
  std::chrono::steady_clock::time_point last_right_reply;
};

/// A pool, of whichever protocol.
class call_target {
 public:
  virtual ~call_target() = default;

  /// Runs this core's share of the plan's callers. They give up if the target has been unreachable from the start.
  virtual task<core_report> run_callers(const plan& shared) const = 0;
};

[[nodiscard]] std::unique_ptr<call_target> make_target(protocol_name protocol, std::string_view address,
                                                       const pool_options& options);

}  // namespace ringmux::load

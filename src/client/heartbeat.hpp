// Sends a protocol's heartbeat on a connection that has gone silent, and gives the connection up if nothing answers.
#pragma once

#include <ringmux/client/pending_call.hpp>
#include <ringmux/core/future.hpp>

#include "wire/connection.hpp"

namespace ringmux::detail {

/// Must be destroyed before its connection is.
class heartbeat {
 public:
  heartbeat(shard_channel& channel, connection& watched) noexcept;

  [[nodiscard]] bool awaits_reply() const noexcept { return beat_.valid() && !beat_.ready(); }

 private:
  void check();

  shard_channel& channel_;
  connection& connection_;
  member_timer<heartbeat, &heartbeat::check> tick_;
  future<result<>> beat_;
  time_point asked_at_;
  std::uint64_t receipts_ = 0;
};

}  // namespace ringmux::detail

// What only some calls need: those with a key, those that may be repeated, and those that are observed.
#pragma once

#include <optional>
#include <ringmux/client/pending_call.hpp>

namespace ringmux::detail {

class endpoint;

/// It is the timer after which its call is hedged.
struct call_extras final : timer, pooled {
  call_extras(shard& home, pending_call& extended) noexcept : owner(home), call(extended) {}

  void expire() noexcept override;

  shard& owner;
  pending_call& call;
  std::optional<std::uint64_t> key;

  /// Empty unless the call may be repeated.
  bytes frame;
  unsigned attempts = 1;
  unsigned retries = 0;
  bool was_sent = false;
  const endpoint* failed_at = nullptr;  // only compared, since it may be gone

  /// A call's hedge, and a hedge's call.
  pending_call* twin = nullptr;
  bool is_hedge = false;

  bool observed = false;
  std::uint64_t token = 0;
  time_point started;
};

}  // namespace ringmux::detail

#include "client/repeater.hpp"

#include "client/shard.hpp"

namespace ringmux::detail {

void repeater::prepare(pending_call& call) noexcept {
  call_extras& extras = call_extras::of(call);
  extras.frame = call.frame();
  extras.repeated_by = this;
  budget_.earn(shard_.options().retries.budget, shard_.recently());
  shard_.core().timers().set_after(extras, shard_.options().retries.hedge_after);
}

bool repeater::retry(pending_call& call, const error& cause) noexcept {
  call_extras& extras = *call.extras;
  const bool lost = cause.kind() == errc::disconnected && call.bound() != nullptr;
  if (lost && extras.twin != nullptr) {
    extras.twin->bond().channel->transfer(*extras.twin, call);
    free_hedge(*extras.twin);
    return true;
  }
  if (!lost || extras.frame.empty() || extras.retries >= shard_.options().retries.most || shard_.is_closed() ||
      !budget_.spend(shard_.recently()))
    return false;
  endpoint& failed = call.bond().channel->server();
  failed.counters().retries.add();
  ++extras.attempts;
  ++extras.retries;
  extras.was_sent = true;
  extras.failed_at = &failed;
  shard_.take_back(call, extras.frame);
  return true;
}

void repeater::hedge(pending_call& call) noexcept {
  call_extras& extras = *call.extras;
  if (call.bound() == nullptr || extras.key || !balancer_.has_choice()) return;
  const endpoint& slow = call.bond().channel->server();
  shard_channel* const channel = balancer_.choose(&slow);
  if (channel == nullptr || &channel->server() == &slow || !budget_.spend(shard_.recently())) return;

  // Nobody holds its future: it ends by being freed.
  signal_state& twin = *std::make_unique<signal_state>(operation_kind::call, forever).release();
  twin.is_own = true;
  twin.set_unbound(shard_, extras.frame);
  call_extras::of(twin).is_hedge = true;
  twin.extras->twin = &call;
  extras.twin = &twin;
  extras.was_sent = true;
  ++extras.attempts;
  channel->server().counters().hedges.add();
  shard_.bind_encoded(*channel, twin);
}

/// A call and its hedge are never on one channel, so this is safe while the call's channel is closing.
void repeater::drop_hedge(call_extras& extras) noexcept {
  if (extras.twin == nullptr) return;
  extras.twin->bond().channel->release(*extras.twin, errc::cancelled);
  free_hedge(*extras.twin);
}

void repeater::free_hedge(pending_call& hedge) noexcept {
  hedge.extras->twin->extras->twin = nullptr;
  hedge.state().release();
}

pending_call& repeater::replace_by_hedge(pending_call& hedge) noexcept {
  pending_call& call = *hedge.extras->twin;
  balancer_.judge_failure(call.bond().channel->server(), errc::timed_out);
  call.bond().channel->release(call, errc::cancelled);
  call.set_bound(hedge.bond());
  call.bound_at = hedge.bound_at;
  free_hedge(hedge);
  return call;
}

}  // namespace ringmux::detail

// Calls that have a key, may be repeated, or are observed.
#include <ringmux/reactor/sleep.hpp>

#include "client/key_hash.hpp"
#include "client/shard.hpp"

namespace ringmux::detail {

void call_extras::expire() noexcept { owner.hedge(call); }

void extras_deleter::operator()(call_extras* extras) const noexcept { std::default_delete<call_extras>()(extras); }

void shard::start_with(pending_call& call, const call_options& given, frame_encoder encode) noexcept {
  call.state().set_home(core_.jobs());
  call.is_idempotent = given.idempotent;
  if (given.key) extras_of(call).key = hash_of(*given.key);
  start_slowly(call, encode);
}

call_extras& shard::extras_of(pending_call& request) {
  if (!request.extras) request.extras.reset(std::make_unique<call_extras>(*this, request).release());
  return *request.extras;
}

void shard::begin_observing(pending_call& request) noexcept {
  call_extras& extras = extras_of(request);
  extras.observed = true;
  extras.started = now();
  extras.token = options().observer->on_call_start();
}

void shard::end_extras(pending_call& request, const error* failure) noexcept {
  drop_hedge(*request.extras);
  const std::unique_ptr<call_extras, extras_deleter> extras = std::move(request.extras);
  if (extras->armed()) core_.timers().cancel(*extras);
  if (!extras->observed) return;
  const pending_call::binding* bound = request.bound();
  options().observer->on_call_end({.token = extras->token,
                                   .peer = bound != nullptr ? bound->channel->server().name() : "",
                                   .started = extras->started,
                                   .ended = now(),
                                   .attempts = extras->attempts,
                                   .failure = failure});
}

void shard::prepare_to_repeat(pending_call& call) noexcept {
  call_extras& extras = extras_of(call);
  extras.frame = call.frame();
  if (!budget_) budget_ = std::make_unique<retry_budget>();
  budget_->earn(options().retries.budget, recently());
  core_.timers().set_after(extras, options().retries.hedge_after);
}

bool shard::retry(pending_call& call, const error& cause) noexcept {
  call_extras& extras = *call.extras;
  const bool lost = cause.kind() == errc::disconnected && call.bound() != nullptr;
  if (lost && extras.twin != nullptr) {
    extras.twin->bound()->channel->transfer(*extras.twin, call);
    free_hedge(*extras.twin);
    return true;
  }
  if (!lost || extras.frame.empty() || extras.retries >= options().retries.most || phase_ > phase::closing ||
      !budget_->spend(recently()))
    return false;
  endpoint& failed = call.bound()->channel->server();
  failed.counters().retries.add();
  ++extras.attempts;
  ++extras.retries;
  extras.was_sent = true;
  extras.failed_at = &failed;
  take_back(call, extras.frame);
  return true;
}

void shard::hedge(pending_call& call) noexcept {
  call_extras& extras = *call.extras;
  if (call.bound() == nullptr || extras.key || !balancer_.has_choice()) return;
  const endpoint& slow = call.bound()->channel->server();
  shard_channel* const channel = balancer_.choose(&slow);
  if (channel == nullptr || &channel->server() == &slow || !budget_->spend(recently())) return;

  // Nobody holds its future: it ends by being freed.
  signal_state& twin = *std::make_unique<signal_state>(operation_kind::call, forever).release();
  twin.is_own = true;
  twin.set_unbound(*this, extras.frame);
  extras_of(twin).is_hedge = true;
  twin.extras->twin = &call;
  extras.twin = &twin;
  extras.was_sent = true;
  ++extras.attempts;
  channel->server().counters().hedges.add();
  bind_encoded(*channel, twin);
}

/// A call and its hedge are never on one channel, so this is safe while the call's channel is closing.
void shard::drop_hedge(call_extras& extras) noexcept {
  if (extras.twin == nullptr) return;
  extras.twin->bound()->channel->release(*extras.twin, errc::cancelled);
  free_hedge(*extras.twin);
}

void shard::free_hedge(pending_call& hedge) noexcept {
  hedge.extras->twin->extras->twin = nullptr;
  hedge.state().release();
}

pending_call& shard::replace_by_hedge(pending_call& hedge) noexcept {
  pending_call& call = *hedge.extras->twin;
  judge_failure(call.bound()->channel->server(), errc::timed_out);
  call.bound()->channel->release(call, errc::cancelled);
  call.set_bound(*hedge.bound());
  call.bound_at = hedge.bound_at;
  free_hedge(hedge);
  return call;
}

bool shard::place_keyed(pending_call& call) noexcept {
  endpoint* const owner = balancer_.owner_of(*call.extras->key);
  if (owner == nullptr) return false;
  backlog::move_to(call, owner->keyed());
  any_keyed_ = true;
  return true;
}

void shard::advance_keyed() noexcept {
  any_keyed_ = false;
  balancer_.for_each_endpoint([this](endpoint& each) {
    while (pending_call* call = each.keyed().front()) {
      shard_channel* const channel = each.choose();
      any_keyed_ = any_keyed_ || channel == nullptr;
      if (channel == nullptr) return;
      backlog_.remove(*call);
      bind_encoded(*channel, *call);
    }
  });
}

void shard::recall_keyed() noexcept {
  if (std::exchange(any_keyed_, false))
    balancer_.for_each_endpoint([this](endpoint& each) { backlog_.recall(each.keyed()); });
}

}  // namespace ringmux::detail

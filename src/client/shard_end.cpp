// How operations end other than with a reply: deadlines, cancelling, refusals, closing and stopping.
#include <ringmux/core/text.hpp>

#include "client/shard.hpp"

namespace ringmux::detail {

namespace {

/// A server's words go in quotes, which is how the log knows them in an error of another kind.
std::string as_part_of_another(const error& cause) {
  return cause.kind() == errc::rejected ? fmt::format("\"{}\"", cause.cause()) : std::string(cause.cause());
}

}  // namespace

shard& pending_call::owner() noexcept { return bound() != nullptr ? bound()->channel->owner() : *place_.unbound.owner; }

void pending_call::expire() noexcept { owner().expire(*this); }
void pending_call::cancel_call() noexcept { owner().cancel(*this); }

void shard::account(pending_call& operation, const error* failure) noexcept {
  if (!operation.is_request() || operation.is_own) return;
  if (const pending_call::binding* bound = operation.bound()) {
    bound->channel->server().counters().count_call(failure);
  } else {
    unrouted_errors_[static_cast<std::size_t>(failure->kind())].fetch_add(1, std::memory_order_relaxed);
  }
  if (operation.extras) end_extras(operation, failure);
}

void shard::add_stats_to(client_stats& total) const {
  balancer_.add_stats_to(total);
  total.queued += backlog_.size();
  for (std::size_t kind = 0; kind < unrouted_errors_.size(); ++kind) {
    const std::uint64_t count = unrouted_errors_[kind].load(std::memory_order_relaxed);
    total.elsewhere.errors[kind] += count;
    total.elsewhere.calls += count;
  }
}

/// A quick error is no sign of health: it would draw all calls to a broken server.
void shard::judge_reply(endpoint& server, const pending_call& call, const error* failure) noexcept {
  if (failure != nullptr) return judge_failure(server, failure->kind());
  if (server.condition().on_reply(call.bound_at, recently())) balancer_.on_change();
}

void shard::judge_failure(endpoint& server, errc kind) noexcept {
  const bool surely_its_fault = kind == errc::timed_out || kind == errc::disconnected;
  if (!balancer_.has_choice() || (!surely_its_fault && kind != errc::bad_frame && kind != errc::rejected)) return;
  server.condition().on_failure();
  if (server.condition().is_failing()) balancer_.on_failing(server, surely_its_fault);
}

void shard::end_well(pending_call& operation, wake when) noexcept {
  core_.timers().cancel(operation);
  account(operation, nullptr);
  static_cast<signal_state&>(operation).succeed(when);
}

void shard::end_released(pending_call& operation, const error& cause) noexcept {
  if (operation.bound() != nullptr && cause.maybe_sent())
    judge_failure(operation.bound()->channel->server(), cause.kind());
  if (operation.extras && operation.extras->is_hedge) return free_hedge(operation);
  if (operation.extras && retry(operation, cause)) return;
  core_.timers().cancel(operation);
  if (operation.kind == operation_kind::send && !operation.is_own && phase_ == phase::closing) note_lost_output(cause);
  if (operation.bound() != nullptr) stop_those_behind(operation, cause);
  const bool maybe_sent = cause.maybe_sent() || (operation.extras && operation.extras->was_sent);
  const error told = operation.is_request() ? cause.of_request(maybe_sent) : cause;
  account(operation, &told);
  operation.store_error(told).complete(wake::later);
}

void shard::end_queued(pending_call& request, const error& cause) noexcept {
  if (settings_.stop_on_failure()) receive_arrivals();
  pending_call* const behind = settings_.stop_on_failure() ? backlog_.after(request) : nullptr;
  backlog_.remove(request);
  end_released(request, cause);
  cancel_backlog_from(behind, cause);
  advance_soon();
}

void shard::end_all(list<pending_call>& operations, const error& cause) noexcept {
  while (pending_call* oldest = operations.pop_front()) end_released(*oldest, cause);
}

void shard::stop_those_behind(pending_call& failed, const error& cause) noexcept {
  if (!settings_.stop_on_failure() || phase_ >= phase::closed || failed.is_own) return;
  shard_channel& channel = *failed.bound()->channel;
  if (!channel.is_closed()) channel.unbind_from(failed.bound()->place.position);
  receive_arrivals();
  cancel_backlog_from(backlog_.front(), cause);
}

void shard::cancel_backlog_from(pending_call* first, const error& cause) noexcept {
  if (first == nullptr) return;
  const error consequence(errc::cancelled,
                          fmt::format("cancelled because an earlier request failed: {}", as_part_of_another(cause)));
  while (first != nullptr) {
    pending_call& request = *std::exchange(first, backlog_.after(*first));
    backlog_.remove(request);
    end_released(request, consequence);
  }
  advance_soon();
}

/// `describe` is told whether the request may have been sent.
void shard::end_early(pending_call& operation, errc why, function_ref<error(bool)> describe) noexcept {
  if (const pending_call::binding* bound = operation.bound()) {
    const bool maybe_sent = bound->channel->release(operation, why);
    return end_released(operation, describe(maybe_sent).of_request(maybe_sent));
  }
  if (operation.is_request() && !operation.is_own) return end_queued(operation, describe(false));
  operation.list_hook<pending_call>::unlink();
  end_released(operation, describe(false));
}

void shard::cancel(pending_call& operation) noexcept {
  // It may still be in the inbox, and may end as it arrives.
  if (backlog_.has_arrivals()) {
    future_state& state = operation.state();
    receive_arrivals();
    if (state.done()) return;
  }
  end_early(operation, errc::cancelled, [this](bool) {
    return error(errc::cancelled, fmt::format("cancelled while waiting for {}", balancer_.name()));
  });
}

void shard::expire(pending_call& operation) noexcept {
  const bool is_close = operation.kind == operation_kind::close;
  end_early(operation, errc::timed_out, [&](bool maybe_sent) {
    return error(errc::timed_out, fmt::format("timed out after {} waiting for {}", to_string(operation.timeout),
                                              what_it_waited_for(operation, maybe_sent)));
  });
  if (!is_close || phase_ != phase::closing) return;
  phase_ = phase::closed;
  cancel_everything(ended(phase_));
  advance_soon();
}

std::string shard::what_it_waited_for(pending_call& operation, bool maybe_sent) {
  const pending_call::binding* bound = operation.bound();
  std::string server = bound != nullptr ? std::string(bound->channel->server().name()) : balancer_.name();
  if (operation.kind == operation_kind::next) return fmt::format("a push from {}", server);
  if (operation.kind == operation_kind::close) return fmt::format("what is queued for {} to go out", server);
  if (stops_reading())
    return fmt::format("{}, which is not being read because unread pushes have reached their bound: call next()",
                       server);
  if (maybe_sent) return server;
  if (const error* refusal = balancer_.refusal()) return fmt::format("a connection: {}", as_part_of_another(*refusal));
  return fmt::format("{} {}", balancer_.connections() == 0 ? "a connection to" : "its turn to go to", server);
}

/// A send waits for a server that is down, but not for one that has turned this client away.
bool shard::fails_at_once(const pending_call& operation) noexcept {
  const error* refusal = balancer_.refusal();
  return refusal != nullptr && !options().wait_for_server &&
         (operation.kind == operation_kind::call || refusal->kind() == errc::rejected);
}

void shard::on_refusal() noexcept {
  balancer_.on_change();
  recall_keyed();
  advance_soon();
  const error* refusal = balancer_.refusal();
  if (refusal == nullptr || options().wait_for_server) return;
  if (settings_.is_lease()) end_all(awaiting_room_, *refusal);
  if (refusal->kind() == errc::rejected) end_all(awaiting_push_, *refusal);
  for (pending_call* request = backlog_.front(); request != nullptr;) {
    pending_call& each = *std::exchange(request, backlog_.after(*request));
    if (!fails_at_once(each)) continue;
    end_queued(each, *refusal);
    if (settings_.stop_on_failure()) return;
  }
}

void shard::note_lost_output(const error& cause) noexcept {
  if (!loss_ && is_closing()) loss_ = std::make_unique<error>(cause);
}

void shard::advance_close() noexcept {
  if (backlog_.size() > 0) return;
  // A channel stays open while it has requests, since one that is lost may hand some back to be sent on another.
  bool idle = true;
  balancer_.for_each_channel([&idle](const shard_channel& channel) { idle = idle && channel.is_idle(); });
  if (!idle) return;
  balancer_.stop_dialling();
  balancer_.for_each_channel([](shard_channel& channel) { channel.retire(); });
  if (balancer_.connections() > 0) return;
  phase_ = phase::closed;
  if (loss_) end_all(awaiting_close_, *loss_);
  while (pending_call* oldest = awaiting_close_.pop_front()) end_well(*oldest);
}

void shard::cancel_everything(const error& cause) noexcept {
  balancer_.stop_dialling();
  balancer_.for_each_channel([&cause](shard_channel& channel) { channel.close(cause); });
  recall_keyed();
  while (pending_call* request = backlog_.front()) {
    backlog_.remove(*request);
    end_released(*request, cause);
  }
  end_all(awaiting_room_, cause);
  end_all(awaiting_close_, cause);
}

bool shard::stop() noexcept {
  if (std::exchange(phase_, phase::stopped) != phase::stopped) {
    const error cause = ended(phase_);
    cancel_everything(cause);
    end_all(awaiting_push_, cause);
    receive_arrivals();
    advance_.unlink();
    clock_.forget();
    resident::unlink();
  }
  return tasks_.cancel_now() && !in_hook_;
}

error shard::overload() const {
  return {errc::overloaded, fmt::format("too much is queued for {}: the bounds are {} calls and {} bytes",
                                        balancer_.name(), options().max_queued_calls, options().max_queued_bytes)};
}

error shard::ended(phase how) const {
  if (settings_.is_lease() && loss_ && how != phase::stopped) return *loss_;
  return {errc::cancelled, fmt::format("the {} to {} {}", settings_.noun(), balancer_.name(),
                                       how == phase::stopped ? "was dropped, or its runtime stopped" : "was closed")};
}

}  // namespace ringmux::detail

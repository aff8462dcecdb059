// How an operation gets from its caller to a channel or a queue.
#include <ringmux/reactor/sleep.hpp>

#include "client/shard.hpp"

namespace ringmux::detail {

/// Any thread, for an operation that has no timer and is in no list.
void shard::refuse(pending_call& operation, const error& cause) noexcept {
  const error told = operation.is_request() ? cause.of_request(false) : cause;
  account(operation, &told);
  operation.store_error(told).complete(wake::later);
}

error shard::encoding_error() noexcept {
  return to_error(std::current_exception(), errc::failed, "encoding the request threw").of_request(false);
}

shard::shard(const client_settings& settings, reactor& core)
    : settings_(settings), core_(core), backlog_(settings.options), balancer_(*this), clock_(core) {
  if (settings.channel) pushes_ = std::make_unique<push_queue>(*settings.channel);
}

void shard::start_slowly(pending_call& operation, frame_encoder encode) noexcept {
  operation.set_unbound(*this);
  const bool at_home = core_.jobs().is_current();
  if (at_home && backlog_.has_arrivals()) receive_arrivals();
  if (operation.is_request()) {
    if (options().observer) begin_observing(operation);
    if (backlog_.room() == 0) return refuse(operation, overload());
    try {
      operation.frame() = encode_apart(encode, options().max_frame_size);
    } catch (...) {
      return refuse(operation, encoding_error());
    }
  }
  if (!at_home) return start_from_afar(operation);
  core_.timers().set_after(operation, operation.timeout);
  admit(operation);
}

void shard::start_from_afar(pending_call& operation) noexcept {
  if (operation.timeout != forever) operation.bound_at = now();
  const delivery found = backlog_.hand_in(operation);
  if (found == delivery::refused) return refuse(operation, overload());
  // The job that frees this shard is posted later, and so runs later, than this one.
  if (found == delivery::first && !core_.jobs().post_function([this] { receive_arrivals(); }))
    backlog_.turn_away_arrivals([this](pending_call& each) { refuse(each, ended(phase::stopped)); });
}

void shard::receive_arrivals() noexcept {
  // A stage commits what it is given, so an arrival must first meet its deadline, and a cancel that is behind it in the
  // mailbox. And a failure must find those behind it in the backlog.
  backlog_.take_arrivals([this](pending_call& operation) {
    if (operation.timeout != forever)
      core_.timers().set_at(operation, later(operation.bound_at, operation.timeout), operation.timeout / 1024);
    admit(operation, !options().pipeline.empty() || settings_.stop_on_failure());
  });
  if (!awaiting_room_.empty()) advance_soon();
}

void shard::admit(pending_call& operation, bool must_queue) noexcept {
  if (phase_ == phase::unused) {
    phase_ = core_.jobs().admit(*this) ? phase::running : phase::stopped;
    if (phase_ == phase::running) balancer_.reload();
  }
  if (phase_ == phase::stopped) return end_released(operation, ended(phase_));
  switch (operation.kind) {
    case operation_kind::call:
    case operation_kind::send:
      return admit_request(operation, must_queue);
    case operation_kind::ready:
      if (is_closing()) return end_released(operation, ended(phase_));
      if (awaiting_room_.empty() && room() > 0) return end_well(operation);
      awaiting_room_.push_back(operation);
      break;
    case operation_kind::next:
      pushes_->note_reader();
      awaiting_push_.push_back(operation);
      return give_pushes();
    case operation_kind::close:
      phase_ = std::max(phase_, phase::closing);
      awaiting_close_.push_back(operation);
      end_all(awaiting_room_, ended(phase_));
      break;
  }
  advance_soon();
}

void shard::turn_away(pending_call& request, const error& cause) noexcept {
  core_.timers().cancel(request);
  refuse(request, cause);
}

void shard::admit_request(pending_call& request, bool must_queue) noexcept {
  if (is_closing()) return turn_away(request, ended(phase_));
  if (request.is_idempotent) prepare_to_repeat(request);
  const bool has_key = request.extras && request.extras->key;
  const bool is_next = backlog_.empty() && !encoding_ && !must_queue;
  if (shard_channel* channel = is_next && !has_key ? balancer_.choose() : nullptr)
    return bind_encoded(*channel, request);
  if (fails_at_once(request)) return turn_away(request, *balancer_.refusal());
  backlog_.push_back(request);
  if (encoding_ || has_key || must_queue) advance_soon();
}

void shard::reload_endpoints() noexcept {
  // A shard that is not yet in use reads the directory when it starts.
  const auto reload = [this] {
    if (phase_ == phase::running || phase_ == phase::closing) balancer_.reload();
  };
  if (core_.jobs().is_current() && !encoding_ && !in_hook_) return reload();
  core_.jobs().post_function(reload);
}

void shard::bind_encoded(shard_channel& channel, pending_call& request) noexcept {
  const bytes frame = std::move(request.frame());
  bind(channel, request, [&frame](writer& out) { out.write(frame); });
}

void shard::take_back(pending_call& request, bytes frame) noexcept {
  if (request.extras) drop_hedge(*request.extras);
  request.set_unbound(*this, std::move(frame));
  backlog_.push_front(request);
  advance_soon();
}

void shard::advance_soon() noexcept {
  const bool anything_waits =
      has_waiters() || !awaiting_room_.empty() || !awaiting_push_.empty() || balancer_.needs_sweep();
  if (anything_waits && phase_ != phase::stopped) core_.jobs().schedule(advance_);
}

/// How many may be told that they can call. A lease is ready only once it is connected.
std::size_t shard::room() noexcept {
  if (!settings_.is_lease() || balancer_.connections() > 0) return backlog_.room();
  balancer_.ensure_connected();
  return 0;
}

/// Moves on whatever waited for room, for a connection, or for the channels to be idle.
void shard::advance() {
  // Timers that are due run after this job. A request that one of them ends must not have reached a stage by then.
  const bool timers_first =
      !options().pipeline.empty() && !backlog_.empty() && core_.timers().next() <= core_.io().now();
  gave_way_ = timers_first && !gave_way_;
  if (gave_way_) return advance_soon();
  while (pending_call* request = backlog_.front()) {
    const call_extras* extras = request->extras.get();
    if (extras != nullptr && extras->key) {
      if (place_keyed(*request)) continue;
      break;
    }
    shard_channel* const channel = balancer_.choose(extras != nullptr ? extras->failed_at : nullptr);
    if (channel == nullptr) break;
    backlog_.remove(*request);
    bind_encoded(*channel, *request);
  }
  if (any_keyed_) advance_keyed();
  if (balancer_.needs_sweep()) balancer_.sweep();
  // A task that is told of room runs at once and takes it, so that no more are told than there is room for.
  for (std::size_t left = room(); left > 0 && !awaiting_room_.empty() && room() > 0; --left)
    end_well(*awaiting_room_.pop_front(), wake::now);
  if (!awaiting_room_.empty() && room() > 0) advance_soon();
  if (phase_ == phase::closing || phase_ == phase::closed) advance_close();
  if (pushes_) give_pushes();
}

}  // namespace ringmux::detail

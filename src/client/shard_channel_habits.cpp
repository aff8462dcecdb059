// The requests that a channel makes of its own accord: the protocol's handshake and heartbeat.
#include <ringmux/reactor/deadline.hpp>

#include "client/shard.hpp"

namespace ringmux::detail {
namespace {

/// Any reply will do, even an error.
class heartbeat_state final : public operation_state<void, replied_call> {
 public:
  heartbeat_state() noexcept : operation_state(operation_kind::call, forever) { set_heard(); }

  ending store_reply(std::string_view /*frame*/, const bytes& /*buffer*/, format& /*protocol*/) noexcept override {
    set_value();
    return {*this, nullptr};
  }
};

}  // namespace

void start_in_handshake(shard_channel& channel, pending_call& request, frame_encoder encode) noexcept {
  channel.start_own(request, encode);
}

future<result<bytes>> next_in_handshake(shard_channel& channel) { return channel.next_greeting(); }

task<result<>> shard_channel::greet() {
  const auto handshake = shard_.settings().protocol.habits.handshake;
  if (handshake != nullptr) {
    greeting_ = std::make_unique<greeting>();
    update_pause();
    const std::shared_ptr<format> protocol =
        connection_->shared_protocol();  // the handshake may outlast the connection
    result<> outcome;
    try {
      outcome = co_await with_deadline(shard_.options().handshake_timeout, handshake(*protocol, *this));
    } catch (...) {
      outcome = to_error(std::current_exception(), errc::failed, "it threw");
    }
    if (outcome && greeting_->loss) outcome = *greeting_->loss;
    if (!outcome) {
      const error& cause = outcome.error();
      const bool rejected = cause.kind() == errc::rejected;
      close(cause);
      greeting_.reset();
      co_return error(rejected ? errc::rejected : errc::unreachable,
                      fmt::format("the handshake with {} {}: {}", endpoint_.name(), rejected ? "was refused" : "failed",
                                  cause.cause()));
    }
    greeting_.reset();
  }
  state_ = state::open;
  endpoint_.on_opened();
  if (const duration age = shard_.options().max_connection_age; age != forever) {
    // Up to a fifth less, so that connections that opened together do not all close together.
    const auto jitter = shard_.core().io().random() % static_cast<std::uint64_t>((age.count() / 5) + 1);
    old_age_ = std::make_unique<decltype(old_age_)::element_type>(*this, shard_.core().timers());
    old_age_->set_after(age - std::chrono::nanoseconds(jitter));
  }
  update_pause();
  if (shard_.settings().protocol.habits.heartbeat != nullptr) pulse_ = std::make_unique<pulse>(*this);
  co_return result<>();
}

void shard_channel::start_own(pending_call& request, frame_encoder encode) noexcept {
  request.is_own = true;
  request.state().set_home(shard_.core().jobs());
  request.set_unbound(shard_);
  if (greeting_ && greeting_->loss) return shard_.end_released(request, *greeting_->loss);
  try {
    request.frame() = encode_apart(encode, shard_.options().max_frame_size);
  } catch (...) {
    return shard_.end_released(request, shard::encoding_error());
  }
  own_requests_.push_back(request);
  bind_own();
}

void shard_channel::bind_own() noexcept {
  while (!own_requests_.empty() && calls_.has_room() && connection_->has_room())
    shard_.bind_encoded(*this, *own_requests_.pop_front());
  update_pause();
}

future<result<bytes>> shard_channel::next_greeting() {
  future<result<bytes>> frame = greeting_->reader.emplace().get_future();
  if (greeting_->loss) give_greeting(*greeting_->loss);
  update_pause();
  return frame;
}

void shard_channel::give_greeting(result<bytes> frame) noexcept {
  if (auto& reader = greeting_->reader) reader->set_value(std::move(frame));
  greeting_->reader.reset();
  update_pause();
}

/// During the handshake, frames stay unread until it asks for one or makes a call, so that none needs a queue.
void shard_channel::update_pause() noexcept {
  if (!connection_) return;
  connection_->set_paused(greeting_ ? !greeting_->reader && calls_.calls() == 0 : shard_.stops_reading());
}

shard_channel::pulse::pulse(shard_channel& channel) : tick(channel, channel.shard_.core().timers()) {
  tick.set_after(channel.shard_.options().heartbeat_interval);
}

void shard_channel::check_pulse() {
  const pool_options& options = shard_.options();
  const time_point now = shard_.core().io().now();
  pulse_->tick.set_after(options.heartbeat_interval);
  const bool heard = std::exchange(pulse_->receipts, connection_->receipts()) != connection_->receipts();
  if (heard || shard_.stops_reading()) {
    pulse_->asked_at = now;
  } else if (awaits_heartbeat()) {
    // A busy peer does not reply either, but its kernel acknowledges.
    if (connection_->link().unanswered_for() >= options.heartbeat_interval ||
        now - pulse_->asked_at >= options.heartbeat_timeout)
      on_input_ended(error(errc::disconnected, "it did not answer a heartbeat"));
  } else if (has_room() && !shard_.settings().connection_claimed.load(std::memory_order_relaxed)) {
    heartbeat_state& beat = *std::make_unique<heartbeat_state>().release();
    pulse_->beat = future<result<>>(&beat);
    pulse_->asked_at = now;
    start_own(beat, [this](writer& out) { shard_.settings().protocol.habits.heartbeat(connection_->protocol(), out); });
  }
}

}  // namespace ringmux::detail

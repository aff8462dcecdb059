// The `peer` handle, and the way of a push from any thread to its connection.
#include <ringmux/server/peer.hpp>

#include "server/server_shard.hpp"
#include "server/session.hpp"

namespace ringmux {

std::string peer::address() const { return session_->address(); }
std::uint64_t peer::id() const noexcept { return session_->id(); }
bool peer::is_open() const noexcept { return session_->is_open(); }
void peer::close(duration time_limit) const { session_->close_soon(time_limit); }
void peer::reset() const { session_->reset_soon(); }

future<result<>> peer::push_encoded(detail::frame_encoder body) const { return session_->push(body); }

void* peer::find_state(const void* key, detail::function_ref<std::shared_ptr<void>()> make) const {
  return session_->find_state(key, make);
}

namespace detail {
namespace {

/// What it takes to carry a push or wait for it, which counts too, so that tiny pushes are bounded.
constexpr std::size_t overhead = 256;

error overload(const session& full, std::size_t bound) {
  return error(errc::overloaded, fmt::format("too much is queued for {}: the bound is {} bytes", full.address(), bound))
      .of_request(false);
}

}  // namespace

error session::closed_error() const {
  return {errc::disconnected, fmt::format("the connection from {} has closed", address_)};
}

bytes session::encode_push(frame_encoder body) const {
  const format& prototype = *settings_->protocol;
  return encode_apart(
      [&](writer& out) {
        out.write_zeros(prototype.traits().body_offset);
        body(out);
        prototype.seal(out.head(), out.size(), frame_kind::reply);
      },
      settings_->options.max_frame_size);
}

future<result<>> session::push(frame_encoder body) {
  promise<result<>> done;
  future<result<>> outcome = done.get_future();
  bytes frame;
  try {
    frame = encode_push(body);
  } catch (...) {
    done.set_value(to_error(std::current_exception(), errc::failed, "encoding the push threw").of_request(false));
    return outcome;
  }
  // An inline push goes behind those that are on their way from other threads.
  if (core_.is_current() && !writing_ && arriving_bytes_.load(std::memory_order_acquire) == 0) {
    write_push(frame, std::move(done));
    return outcome;
  }
  const std::size_t size = frame.size() + overhead;
  const std::size_t bound = settings_->options.max_queued_bytes;
  if (arriving_bytes_.fetch_add(size, std::memory_order_relaxed) >= bound) {
    arriving_bytes_.fetch_sub(size, std::memory_order_relaxed);
    done.set_value(overload(*this, bound));
    return outcome;
  }
  if (!is_open()) {
    arriving_bytes_.fetch_sub(size, std::memory_order_relaxed);
    done.set_value(closed_error().of_request(false));
    return outcome;
  }
  core_.post_function([self = shared_from_this(), frame = std::move(frame), size, done = std::move(done)]() mutable {
    self->write_push(frame, std::move(done));
    self->arriving_bytes_.fetch_sub(size, std::memory_order_release);
  });
  return outcome;
}

void session::write_push(const bytes& frame, promise<result<>> done) noexcept {
  if (!connection_ || !connection_->takes_frames()) return done.set_value(closed_error().of_request(false));
  const std::size_t bound = settings_->options.max_queued_bytes;
  if (connection_->queued_bytes() + (overhead * awaiting_room_.size()) >= bound)
    return done.set_value(overload(*this, bound));
  try {
    writer out(connection_->output(), connection_->max_frame_size());
    out.write(frame);
    if (const auto& id = format_->traits().send_id) format_->write_id(out.head(), *id, frame_kind::reply);
    connection_->post(out.finish());
  } catch (...) {
    return done.set_value(
        to_error(std::current_exception(), errc::failed, "encoding the push threw").of_request(false));
  }
  if (!connection_) return done.set_value(closed_error());
  if (connection_->has_room()) return done.set_value();
  awaiting_room_.push_back(std::move(done));
}

}  // namespace detail
}  // namespace ringmux

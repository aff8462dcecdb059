#include "client/greeter.hpp"

#include <ringmux/reactor/deadline.hpp>

#include "client/shard.hpp"

namespace ringmux::detail {

void start_in_handshake(shard_channel& channel, pending_call& request, frame_encoder encode) noexcept {
  channel.start_own(request, encode);
}

future<result<bytes>> next_in_handshake(shard_channel& channel) { return channel.greeting().next(); }

task<result<>> greeter::run(std::shared_ptr<format> protocol) {
  const client_settings& settings = channel_.owner().settings();
  result<> outcome;
  try {
    outcome = co_await with_deadline(settings.options.handshake_timeout,
                                     settings.protocol.habits.handshake(*protocol, channel_));
  } catch (...) {
    outcome = to_error(std::current_exception(), errc::failed, "it threw");
  }
  co_return outcome;
}

error greeter::explain(const error& cause) const {
  const bool rejected = cause.kind() == errc::rejected;
  return {rejected ? errc::rejected : errc::unreachable,
          fmt::format("the handshake with {} {}: {}", channel_.server().name(), rejected ? "was refused" : "failed",
                      cause.cause())};
}

future<result<bytes>> greeter::next() {
  future<result<bytes>> frame = reader_.emplace().get_future();
  if (loss_) give(*loss_);
  channel_.update_pause();
  return frame;
}

void greeter::give(result<bytes> frame) noexcept {
  if (reader_) reader_->set_value(std::move(frame));
  reader_.reset();
  channel_.update_pause();
}

void greeter::on_loss(const error& cause) noexcept {
  loss_ = cause;
  give(cause);
}

}  // namespace ringmux::detail

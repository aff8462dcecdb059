// What a channel's user hears without having called: pushes, and connections opening and closing.
#include <ringmux/core/future.hpp>

#include "client/next_state.hpp"
#include "client/shard.hpp"

namespace ringmux::detail {

next_state::~next_state() {
  set_heard();
  if (!number_ || taken()) return;
  std::shared_ptr<shard> channel = channel_.lock();
  if (!channel) return;
  scheduler& core = channel->core().jobs();
  numbered_push unread{*number_, std::move(*value())};
  if (core.is_current()) {
    channel->unread(std::move(unread));
  } else {
    core.post_function([channel = std::move(channel), unread = std::move(unread)] { channel->unread(unread); });
  }
}

void shard::unread(numbered_push entry) noexcept {
  pushes_->put_back(std::move(entry));
  advance_soon();
}

bytes shard::body_of(const frame_view& frame) const {
  return bytes_access::keep(*frame.buffer, frame.data.substr(protocol().traits().body_offset));
}

void shard::on_push(endpoint& from, const frame_view& frame) noexcept {
  if (!pushes_) return from.counters().dropped_pushes.add();
  queue_push(from, body_of(frame));
}

void shard::queue_push(endpoint& from, result<bytes> entry) noexcept {
  from.counters().dropped_pushes.add(pushes_->push_back(std::move(entry)));
  give_pushes();
}

void shard::give_pushes() noexcept {
  while (!awaiting_push_.empty() && !pushes_->empty()) {
    auto& oldest = static_cast<next_state&>(*awaiting_push_.pop_front());
    core_.timers().cancel(oldest);
    if (!oldest.dropped()) oldest.store_entry(pushes_->pop_front());
    oldest.complete(wake::later);
  }
  if (phase_ >= phase::closed) return end_all(awaiting_push_, ended(phase_));
  if (!awaiting_push_.empty()) balancer_.ensure_connected();
  balancer_.for_each_channel([](shard_channel& channel) { channel.update_pause(); });
}

void shard::run_hook(function_ref<void()> hook) noexcept {
  const flag_guard guard(in_hook_);
  run_callback(hook);
}

void shard::on_connection_opened() noexcept {
  balancer_.on_change();
  if (settings_.is_lease()) balancer_.keep_only_connected();
  advance_soon();
  if (settings_.channel && settings_.channel->on_open) run_hook(settings_.channel->on_open);
}

void shard::on_connection_closed(endpoint& which, const error& cause) noexcept {
  advance_soon();
  if (!settings_.channel || phase_ == phase::stopped) return;
  if (settings_.is_lease() && !is_closing()) {
    loss_ = std::make_unique<error>(errc::disconnected, fmt::format("the lease has ended: {}", cause.cause()));
    phase_ = phase::closed;
    cancel_everything(*loss_);
  }
  if (!is_closing()) queue_push(which, cause);
  if (settings_.channel->on_close) run_hook([&] { settings_.channel->on_close(cause); });
}

}  // namespace ringmux::detail

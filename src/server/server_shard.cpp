#include "server/server_shard.hpp"

#include "reactor/reactor_set.hpp"

namespace ringmux::detail {

server_shard::server_shard(reactor& core, std::shared_ptr<const server_settings> settings,
                           std::unique_ptr<request_handler> handler)
    : core_(core),
      settings_(std::move(settings)),
      handler_(std::move(handler)),
      max_handlers_(settings_->options.max_handlers) {}

void server_shard::adopt(socket_handle accepted, std::uint64_t id) noexcept {
  try {
    stream_ptr link = core_.io().adopt(accepted);
    if (!stopped_ && (linked() || core_.jobs().admit(*this))) {
      session& opened = session::open(*this, std::move(link), id);
      sessions_.push_back(opened);
      opened.apply_bounds();
      return run_hook(settings_->options.on_open, opened);
    }
  } catch (...) {
    log(to_error(std::current_exception(), errc::failed, "dropped a new connection, since setting it up threw")
            .cause());
  }
  connections_.fetch_sub(1, std::memory_order_relaxed);
}

void server_shard::run_hook(const std::function<void(const peer&)>& hook, const session& about) noexcept {
  if (!hook || stopped_) return;
  const flag_guard guard(in_user_code_);
  run_callback([&] { hook(about.caller()); });
}

void server_shard::on_handler_start(task_root& root) noexcept {
  ++handlers_;
  tasks_.add(root);
}

void server_shard::on_handler_end() noexcept {
  --handlers_;
  while (session* next = is_full() ? nullptr : waiting_.pop_front()) next->apply_bounds();
}

void server_shard::wait_for_handlers(session& waiting) noexcept {
  if (!waiting.list_hook<waiting_for_handlers>::linked()) waiting_.push_back(waiting);
}

void server_shard::on_session_end(session& ended) noexcept {
  connections_.fetch_sub(1, std::memory_order_relaxed);
  run_hook(settings_->options.on_close, ended);
}

bool server_shard::stop() noexcept {
  stopped_ = true;
  resident::unlink();
  for (session* each = sessions_.front(); each != nullptr;) std::exchange(each, sessions_.after(*each))->disconnect();
  if (!tasks_.cancel_now() || in_user_code_) return false;
  handler_.reset();
  return true;
}

}  // namespace ringmux::detail

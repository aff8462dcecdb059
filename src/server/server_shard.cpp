#include "server/server_shard.hpp"

#include <ringmux/core/log.hpp>
#include <ringmux/reactor/deadline.hpp>

#include "net/tls_stream.hpp"
#include "reactor/reactor_set.hpp"

namespace ringmux::detail {

server_shard::server_shard(reactor& core, std::shared_ptr<const server_settings> settings,
                           std::unique_ptr<request_handler> handler)
    : core_(core),
      settings_(std::move(settings)),
      handler_(std::move(handler)),
      max_handlers_(settings_->options.max_handlers),
      requests_(core, settings_->options.observer.get()) {}

void server_shard::add_stats_to(server_stats& total) {
  total.add(requests_.counters().read());
  total.connections_refused += refused_.get();
}

void server_shard::adopt(socket_handle accepted, std::uint64_t id) noexcept {
  place held(this);
  try {
    stream_ptr link = core_.io().adopt(accepted);
    if (stopped_ || !(linked() || core_.jobs().admit(*this))) return;
    if (!settings_->options.tls) return open(std::move(link), std::move(held), id);
    if (!securing_) securing_ = std::make_unique<scope>();
    securing_->spawn(secure_and_open(std::move(link), std::move(held), id));
  } catch (...) {
    note_failed_setup();
  }
}

void server_shard::note_failed_setup() noexcept {
  refused_.add();
  log(loggable(to_error(std::current_exception(), errc::failed, "cannot set up a connection that was accepted")));
}

task<> server_shard::secure_and_open(stream_ptr plain, place held, std::uint64_t id) {
  const server_options& options = settings_->options;
  result<stream_ptr> link = co_await secure_as_server(core_, std::move(plain), options.tls, options.handshake_timeout);
  if (!link) {
    refused_.add();
    // One that left without a word was probably a health check.
    if (link.error().kind() != errc::disconnected) log(link.error().cause());
    co_return;
  }
  try {
    open(std::move(*link), std::move(held), id);
  } catch (...) {
    note_failed_setup();
  }
}

void server_shard::open(stream_ptr link, place held, std::uint64_t id) {
  session& opened = session::open(*this, std::move(link), id);
  (void)held.release();  // NOLINT(bugprone-unused-return-value): on_session_end gives it up
  sessions_.push_back(opened);
  opened.apply_bounds();
  requests_.counters().connections_opened.add();
  if (const auto& observer = settings_->options.observer) observer->on_connection_open(opened.address());
  run_hook(settings_->options.on_open, opened);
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
  requests_.counters().connections_closed.add();
  if (const auto& observer = settings_->options.observer) observer->on_connection_close(ended.address());
  if (sessions_.empty()) emptied_.wake_all();
  run_hook(settings_->options.on_close, ended);
  ended_.push_back(&ended);
  core_.jobs().schedule(bury_ended_);
}

void server_shard::bury_ended() {
  bury_ended_.unlink();
  for (session* each : std::exchange(ended_, {})) each->bury();
}

task<> server_shard::until_empty() {
  while (!sessions_.empty()) co_await emptied_.wait();
}

task<result<>> server_shard::drain(duration time_limit) {
  securing_.reset();
  for (session* each = sessions_.front(); each != nullptr; each = sessions_.after(*each)) each->drain();
  const result<> emptied = co_await with_deadline(time_limit, until_empty());
  if (emptied) co_return emptied;
  disconnect_all();
  tasks_.cancel();
  co_return error(errc::timed_out,
                  fmt::format("connections were still busy after draining for {}", to_string(time_limit)));
}

void server_shard::disconnect_all() noexcept {
  // A hook may drop the server, and so end any session, in the middle of this.
  list<session> left;
  left.splice(sessions_);
  while (session* each = left.pop_front()) {
    sessions_.push_back(*each);
    each->disconnect();
  }
}

bool server_shard::stop() noexcept {
  stopped_ = true;
  resident::unlink();
  securing_.reset();
  disconnect_all();
  if (!tasks_.cancel_now() || in_user_code_) return false;
  bury_ended();
  handler_.reset();
  requests_.stop();
  return true;
}

}  // namespace ringmux::detail

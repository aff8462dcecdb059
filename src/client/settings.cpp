#include "client/settings.hpp"

#include "core/option_checks.hpp"
#include "wire/connection.hpp"

namespace ringmux::detail {
namespace {

pool_options as_pool_of_one(const channel_options& given) {
  return {.channels = 1,
          .timeout = given.timeout,
          .connect_timeout = given.connect_timeout,
          .wait_for_server = given.wait_for_server,
          .max_frame_size = given.max_frame_size,
          .max_in_flight = given.max_in_flight,
          .max_queued_calls = given.max_queued_calls,
          .max_queued_bytes = given.max_queued_bytes,
          .backoff = given.backoff,
          .pipeline = given.pipeline,
          .cores = 1,
          .handshake_timeout = given.handshake_timeout,
          .dead_peer_timeout = given.dead_peer_timeout,
          .heartbeat_interval = given.heartbeat_interval,
          .heartbeat_timeout = given.heartbeat_timeout,
          .tls = given.tls,
          .observer = given.observer};
}

}  // namespace

client_settings::client_settings(const endpoints& given_servers, pool_options given, client_protocol typed)
    : options(std::move(given)),
      servers(std::make_shared<const roster>(given_servers, options.tls)),
      protocol(std::move(typed)) {
  require_positive("channels", options.channels);
  require_positive("timeout", options.timeout);
  require_positive("connect_timeout", options.connect_timeout);
  require_positive("max_in_flight", options.max_in_flight);
  require_positive("max_queued_calls", options.max_queued_calls);
  require_positive("max_queued_bytes", options.max_queued_bytes);
  require_positive("backoff.first", options.backoff.first);
  require_positive("backoff.longest", options.backoff.longest);
  require_positive("handshake_timeout", options.handshake_timeout);
  require_positive("dead_peer_timeout", options.dead_peer_timeout);
  require_positive("heartbeat_interval", options.heartbeat_interval);
  require_positive("heartbeat_timeout", options.heartbeat_timeout);
  require_positive("max_connection_age", options.max_connection_age);
  require_positive("retries.hedge_after", options.retries.hedge_after);
  if (!(options.retries.budget >= 0))
    throw setup_error("the option retries.budget is a share, and must not be negative");
  check_connection_options(options.max_frame_size, options.pipeline, *protocol.prototype);
}

client_settings::client_settings(const endpoints& given_servers, const channel_options& given, client_protocol typed)
    : client_settings(given_servers, as_pool_of_one(given), std::move(typed)) {
  channel = std::make_unique<channel_settings>(given);
}

client_settings::client_settings(const std::shared_ptr<const client_settings>& pool)
    : options(pool->options),
      servers(pool->servers.get()),
      protocol{pool->protocol.prototype->clone(), {.handshake = pool->protocol.habits.handshake}},
      channel(std::make_unique<channel_settings>(channel_options{})),
      lender(pool) {
  options.channels = options.cores = 1;
  options.max_connection_age = forever;
}

channel_settings::channel_settings(const channel_options& given)
    : stop_on_failure(given.stop_on_failure),
      max_unread_pushes(given.max_unread_pushes),
      max_unread_bytes(given.max_unread_bytes),
      when_full(given.when_full),
      on_open(given.on_open),
      on_close(given.on_close) {
  require_positive("max_unread_pushes", max_unread_pushes);
  require_positive("max_unread_bytes", max_unread_bytes);
}

std::string_view client_settings::noun() const noexcept {
  if (is_lease()) return "lease";
  return channel ? "channel" : "pool";
}

bool client_settings::runs_user_code() const noexcept {
  return !options.pipeline.empty() || options.observer || protocol.habits.handshake != nullptr ||
         (channel && (channel->on_open || channel->on_close));
}

}  // namespace ringmux::detail

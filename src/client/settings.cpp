#include "client/settings.hpp"

#include "core/option_checks.hpp"
#include "wire/connection.hpp"

namespace ringmux::detail {
namespace {

/// Takes `given` apart by position, so that an option which is added to it does not compile until it is passed on here.
divided_options divide(const channel_options& given) {
  const auto& [timeout, connect_timeout, wait_for_server, max_frame_size, max_in_flight, max_queued_calls,
               max_queued_bytes, backoff, pipeline, protocol, stop_on_failure, max_unread_pushes, max_unread_bytes,
               when_full, on_open, on_close, handshake_timeout, dead_peer_timeout, heartbeat_interval,
               heartbeat_timeout, tls, observer] = given;
  return {.as_pool_of_one = {.channels = 1,
                             .timeout = timeout,
                             .connect_timeout = connect_timeout,
                             .wait_for_server = wait_for_server,
                             .max_frame_size = max_frame_size,
                             .max_in_flight = max_in_flight,
                             .max_queued_calls = max_queued_calls,
                             .max_queued_bytes = max_queued_bytes,
                             .backoff = backoff,
                             .pipeline = pipeline,
                             .protocol = protocol,
                             .cores = 1,
                             .handshake_timeout = handshake_timeout,
                             .dead_peer_timeout = dead_peer_timeout,
                             .heartbeat_interval = heartbeat_interval,
                             .heartbeat_timeout = heartbeat_timeout,
                             .tls = tls,
                             .observer = observer},
          .rest = {.stop_on_failure = stop_on_failure,
                   .max_unread_pushes = max_unread_pushes,
                   .max_unread_bytes = max_unread_bytes,
                   .when_full = when_full,
                   .on_open = on_open,
                   .on_close = on_close}};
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
    : client_settings(given_servers, divide(given), std::move(typed)) {}

client_settings::client_settings(const endpoints& given_servers, divided_options given, client_protocol typed)
    : client_settings(given_servers, std::move(given.as_pool_of_one), std::move(typed)) {
  channel = std::make_unique<channel_settings>(std::move(given.rest));
  require_positive("max_unread_pushes", channel->max_unread_pushes);
  require_positive("max_unread_bytes", channel->max_unread_bytes);
}

client_settings::client_settings(const std::shared_ptr<const client_settings>& pool, std::vector<std::string> ejected)
    : options(pool->options),
      servers(pool->servers.get()),
      protocol{pool->protocol.prototype->clone(), {.handshake = pool->protocol.habits.handshake}},
      channel(std::make_unique<channel_settings>(divide({}).rest)),
      lender(pool),
      ejected_by_lender(std::move(ejected)) {
  options.channels = options.cores = 1;
  options.max_connection_age = forever;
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

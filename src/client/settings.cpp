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
          .cores = 1};
}

}  // namespace

client_settings::client_settings(std::string_view server, pool_options given, std::unique_ptr<format> prototype)
    : target(address::parse(server)), options(std::move(given)), protocol(std::move(prototype)) {
  if (!target.is_unix() && (target.port == 0 || target.host.empty()))
    throw setup_error(fmt::format("cannot call \"{}\": a client needs the server's host and port", target.text));
  require_positive("channels", options.channels);
  require_positive("timeout", options.timeout);
  require_positive("connect_timeout", options.connect_timeout);
  require_positive("max_in_flight", options.max_in_flight);
  require_positive("max_queued_calls", options.max_queued_calls);
  require_positive("max_queued_bytes", options.max_queued_bytes);
  require_positive("backoff.first", options.backoff.first);
  require_positive("backoff.longest", options.backoff.longest);
  check_connection_options(options.max_frame_size, options.pipeline, *protocol);
}

client_settings::client_settings(std::string_view server, const channel_options& given,
                                 std::unique_ptr<format> prototype)
    : client_settings(server, as_pool_of_one(given), std::move(prototype)) {
  require_positive("max_unread_pushes", given.max_unread_pushes);
  require_positive("max_unread_bytes", given.max_unread_bytes);
  channel = std::make_unique<channel_settings>(channel_settings{.stop_on_failure = given.stop_on_failure,
                                                                .max_unread_pushes = given.max_unread_pushes,
                                                                .max_unread_bytes = given.max_unread_bytes,
                                                                .when_full = given.when_full,
                                                                .on_open = given.on_open,
                                                                .on_close = given.on_close});
}

bool client_settings::runs_user_code() const noexcept {
  return !options.pipeline.empty() || (channel && (channel->on_open || channel->on_close));
}

}  // namespace ringmux::detail

// The options of a pool or a channel in one form, checked.
#pragma once

#include <memory>
#include <ringmux/client/options.hpp>
#include <ringmux/wire/format.hpp>

#include "net/address.hpp"

namespace ringmux::detail {

/// What only a channel has.
struct channel_settings {
  bool stop_on_failure;
  std::size_t max_unread_pushes;
  std::size_t max_unread_bytes;
  ringmux::when_full when_full;
  std::function<void()> on_open;
  std::function<void(const error&)> on_close;
};

/// Never changes, so all cores read it. The constructors throw `setup_error`.
struct client_settings {
  client_settings(std::string_view server, pool_options given, std::unique_ptr<format> prototype);
  client_settings(std::string_view server, const channel_options& given, std::unique_ptr<format> prototype);

  [[nodiscard]] std::string_view noun() const noexcept { return channel ? "channel" : "pool"; }
  [[nodiscard]] bool stop_on_failure() const noexcept { return channel && channel->stop_on_failure; }

  /// Whether connections run code of the user's that may refer to the user's objects.
  [[nodiscard]] bool runs_user_code() const noexcept;

  address target;
  pool_options options;
  std::unique_ptr<format> protocol;
  std::unique_ptr<channel_settings> channel;
};

}  // namespace ringmux::detail

// Many callers on a few shared connections.
#pragma once

#include <ringmux/client/lease.hpp>

namespace ringmux {

/// One object serves all cores: a call made on a reactor uses that core's connections and resumes there. Connections
/// open on first need and reopen when lost. Pushes are counted and dropped.
///
/// The address is "host:port", "[ipv6]:port" or "unix:path". The constructors throw `setup_error`.
template <class Protocol>
class pool : public detail::basic_client<Protocol> {
 public:
  /// On a reactor.
  explicit pool(std::string_view address, const pool_options& options = {})
      : detail::basic_client<Protocol>(pool::make_handle(nullptr, address, options)) {}

  /// On any thread.
  pool(const runtime& host, std::string_view address, const pool_options& options = {})
      : detail::basic_client<Protocol>(pool::make_handle(&host, address, options)) {}

  /// Opens a connection for the caller alone, with the pool's options, within the pool's timeout.
  [[nodiscard]] future<result<ringmux::lease<Protocol>>> lease() const {
    return detail::launch(this->handle().nearest_core(), detail::open_lease<Protocol>(this->handle().lease()));
  }
};

}  // namespace ringmux

// Many callers on a few shared connections.
#pragma once

#include <ringmux/client/basic_client.hpp>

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
      : detail::basic_client<Protocol>(nullptr, address, options) {}

  /// On any thread.
  pool(const runtime& host, std::string_view address, const pool_options& options = {})
      : detail::basic_client<Protocol>(&host, address, options) {}
};

}  // namespace ringmux

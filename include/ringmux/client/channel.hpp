// One ordered connection that reopens itself.
#pragma once

#include <ringmux/client/basic_client.hpp>

namespace ringmux {

/// Frames leave in the order in which they were handed in, from whichever thread. It lives on the core that made it,
/// or on each of the runtime's cores in turn if it was made elsewhere.
///
/// The address is "host:port", "[ipv6]:port" or "unix:path". The constructors throw `setup_error`.
template <class Protocol>
class channel : public detail::basic_client<Protocol> {
 public:
  /// On a reactor.
  explicit channel(std::string_view address, const channel_options& options = {})
      : detail::basic_client<Protocol>(nullptr, address, options) {}

  /// On any thread.
  channel(const runtime& host, std::string_view address, const channel_options& options = {})
      : detail::basic_client<Protocol>(&host, address, options) {}

  /// The next push: a frame that answers no call. Each lost connection comes as one error in its place among them,
  /// and after `close` the end comes as `cancelled`. A push whose future is dropped unread is given again.
  [[nodiscard]] future<result<bytes>> next(duration timeout = forever) const { return this->handle().next(timeout); }
};

}  // namespace ringmux

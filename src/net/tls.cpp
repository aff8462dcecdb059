// The `tls` handle, and which one an address gets.
#include <ringmux/core/text.hpp>
#include <ringmux/net/tls.hpp>

#include "net/tls_context.hpp"
#include "net/tls_stream.hpp"

namespace ringmux {

tls tls::client(const tls_client_options& options) {
  if (options.certificate.empty() && !options.key.empty())
    throw setup_error("tls::client was given a .key, but not its .certificate");
  return tls(std::make_shared<detail::tls_context>(detail::tls_context::settings{
      .side = detail::tls_context::role::client,
      .roots = options.roots,
      .certificate = options.certificate,
      .key = options.key,
      .name = options.name,
      .verifies_peer = options.verify,
  }));
}

tls tls::server(const tls_server_options& options) {
  if (options.certificate.empty()) throw setup_error("tls::server needs a .certificate");
  return tls(std::make_shared<detail::tls_context>(detail::tls_context::settings{
      .side = detail::tls_context::role::server,
      .roots = options.client_roots,
      .certificate = options.certificate,
      .key = options.key,
      .name = {},
      .verifies_peer = !options.client_roots.empty(),
  }));
}

result<> tls::reload() const {
  if (!context_) return error(errc::failed, "there is nothing to reload: this tls is empty, which means plain text");
  try {
    context_->reload();
  } catch (const setup_error& refusal) {
    return error(errc::failed, refusal.what());
  }
  return {};
}

namespace detail {

tls tls_for_client(const tls& given, const address& target) {
  if (!given && !target.secure) return {};
  tls chosen = given ? given : tls_context::default_client();
  const tls_context& context = tls_context::of(chosen);
  if (context.side() != tls_context::role::client)
    throw setup_error(fmt::format("the client of {} was given a tls::server; give it a tls::client", target.text));
  if (context.expected_name(target.host).empty())
    throw setup_error(
        fmt::format("{} has no host to check a certificate against; give tls::client a .name", printable(target.text)));
  return chosen;
}

tls tls_for_server(const tls& given, const address& where) {
  if (!given && where.secure)
    throw setup_error(fmt::format("a server on {} needs a certificate; set its .tls to a tls::server", where.text));
  if (given && tls_context::of(given).side() != tls_context::role::server)
    throw setup_error(fmt::format("the server on {} was given a tls::client; give it a tls::server", where.text));
  return given;
}

}  // namespace detail
}  // namespace ringmux

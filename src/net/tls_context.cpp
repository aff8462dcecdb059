#include "net/tls_context.hpp"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <ringmux/core/text.hpp>
#include <system_error>

#include "net/tls_stream.hpp"

namespace ringmux {
namespace detail {
namespace {

[[noreturn]] void refuse(std::string_view what, const std::string& file, std::string_view cause) {
  ERR_clear_error();
  throw setup_error(printable(fmt::format("cannot use \"{}\" as the TLS {}: {}", file, what, cause)));
}

/// The oldest entry in the queue is the one nearest to the cause.
std::string why_unread(std::string_view expected) {
  const unsigned long code = ERR_peek_error();
  if (ERR_SYSTEM_ERROR(code) || ERR_GET_LIB(code) == ERR_LIB_SSL) return openssl_reason(code);
  return fmt::format("it is not {} in PEM form ({})", expected, openssl_reason(code));
}

/// Without this, OpenSSL would ask for the passphrase at the terminal.
int note_encrypted(char* /*passphrase*/, int /*size*/, int /*writing*/, void* encrypted) {
  if (encrypted != nullptr) *static_cast<bool*>(encrypted) = true;
  return -1;
}

void load_identity(SSL_CTX* context, const std::string& certificate, const std::string& key) {
  if (SSL_CTX_use_certificate_chain_file(context, certificate.c_str()) != 1)
    refuse("certificate", certificate, why_unread("a certificate"));

  bool encrypted = false;
  SSL_CTX_set_default_passwd_cb_userdata(context, &encrypted);
  const bool taken = SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) == 1;
  SSL_CTX_set_default_passwd_cb_userdata(context, nullptr);
  if (encrypted) refuse("key", key, "it is encrypted; `openssl pkey` removes the passphrase");
  // A wrong key is turned down at once if it is of the certificate's algorithm, and is otherwise kept for another.
  if (taken ? SSL_CTX_check_private_key(context) != 1 : ERR_GET_LIB(ERR_peek_last_error()) == ERR_LIB_X509)
    refuse("key", key, fmt::format("it is not the key of the certificate in \"{}\"", certificate));
  if (!taken) refuse("key", key, why_unread("a private key"));
}

void load_roots(SSL_CTX* context, const std::string& roots) {
  if (roots.empty()) {
    // This only says where to look, and succeeds where the system has none.
    if (SSL_CTX_set_default_verify_paths(context) != 1) throw std::bad_alloc();
    return;
  }
  if (SSL_CTX_load_verify_file(context, roots.c_str()) != 1) refuse("roots", roots, why_unread("certificates"));
  // What the user lists is trusted as it is, even if another authority signed it.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
}

/// What `print` writes to the BIO that it is given.
std::string printed(auto print) {
  const openssl_ptr<BIO, BIO_free> sink(BIO_new(BIO_s_mem()));
  if (!sink) throw std::bad_alloc();
  print(sink.get());
  char* text = nullptr;
  const long size = BIO_get_mem_data(sink.get(), &text);
  return {text, static_cast<std::size_t>(size)};
}

std::string text_of(const X509_NAME* name) {
  return printed([name](BIO* sink) { X509_NAME_print_ex(sink, name, 0, XN_FLAG_RFC2253); });
}

std::string text_of(const ASN1_TIME* time) {
  return printed([time](BIO* sink) { ASN1_TIME_print_ex(sink, time, ASN1_DTFLGS_ISO8601); });
}

/// The first few hosts that it is for, or nothing if it lists none.
std::string hosts_of(const X509& certificate) {
  constexpr int most_shown = 5;
  const openssl_ptr<GENERAL_NAMES, GENERAL_NAMES_free> names(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(&certificate, NID_subject_alt_name, nullptr, nullptr)));
  return printed([&](BIO* sink) {
    const int count = sk_GENERAL_NAME_num(names.get());
    for (int i = 0; i < std::min(count, most_shown); ++i) {
      if (i > 0) BIO_puts(sink, ", ");
      GENERAL_NAME_print(sink, sk_GENERAL_NAME_value(names.get(), i));
    }
    if (count > most_shown) BIO_puts(sink, " and more");
  });
}

std::string fault_of(X509& certificate, int fault, std::string_view name) {
  switch (fault) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
      return "expired on " + text_of(X509_get0_notAfter(&certificate));
    case X509_V_ERR_CERT_NOT_YET_VALID:
      return "is not valid until " + text_of(X509_get0_notBefore(&certificate));
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH: {
      const std::string hosts = hosts_of(certificate);
      return fmt::format("is not for the name {}{}{}", name, hosts.empty() ? "" : ", but for ", hosts);
    }
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
      return "is self-signed, and not among the trusted roots";
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
      return fmt::format("was issued by \"{}\", which is not among the trusted roots",
                         text_of(X509_get_issuer_name(&certificate)));
    default:
      return fmt::format("fails a check: {}", X509_verify_cert_error_string(fault));
  }
}

}  // namespace

std::string openssl_reason(unsigned long code) {
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* const reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : fmt::format("OpenSSL's error {:#x}", code);
}

std::string describe_certificate(X509& certificate, int fault, std::string_view name) {
  return fmt::format("certificate \"{}\" {}", text_of(X509_get_subject_name(&certificate)),
                     fault_of(certificate, fault, name));
}

tls_context::tls_context(settings wanted) : settings_(std::move(wanted)), current_(load()) {}

tls_context::loaded tls_context::load() const {
  ERR_clear_error();
  loaded made(SSL_CTX_new(side() == role::client ? TLS_client_method() : TLS_server_method()), SSL_CTX_free);
  SSL_CTX* const context = made.get();
  if (context == nullptr) throw setup_error("cannot set up OpenSSL: " + openssl_reason(ERR_get_error()));

  // The system's configuration may already ask for more.
  if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  // Connections are long-lived, so resuming saves little; and it would skip the checks against reloaded files.
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  // An idle connection holds no record buffers, and sends the chain in its file, not one made from the roots.
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_default_passwd_cb(context, note_encrypted);

  if (!settings_.certificate.empty())
    load_identity(context, settings_.certificate, settings_.key.empty() ? settings_.certificate : settings_.key);
  if (settings_.verifies_peer) {
    load_roots(context, settings_.roots);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
    // From these names a client that has several certificates chooses one.
    if (side() == role::server) SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(settings_.roots.c_str()));
  }
  ERR_clear_error();
  return made;
}

void tls_context::reload() {
  const std::scoped_lock one_at_a_time(reloading_);
  loaded fresh = load();
  X509* const own = SSL_CTX_get0_certificate(fresh.get());
  if (own != nullptr && X509_cmp_current_time(X509_get0_notAfter(own)) < 0)
    refuse("certificate", settings_.certificate, describe_certificate(*own, X509_V_ERR_CERT_HAS_EXPIRED));
  const std::scoped_lock lock(mutex_);
  current_.swap(fresh);
}

ssl_ptr tls_context::open() const {
  const std::scoped_lock lock(mutex_);
  ssl_ptr made(SSL_new(current_.get()), {current_});
  if (!made) throw std::bad_alloc();
  return made;
}

std::string tls_context::expected_name(std::string_view host) const {
  // A certificate has neither the zone of an IPv6 address nor the dot that ends an absolute name.
  std::string_view name = settings_.name.empty() ? host.substr(0, host.find('%')) : settings_.name;
  if (name.ends_with('.')) name.remove_suffix(1);
  return std::string(name);
}

tls tls_context::default_client() {
  static std::mutex mutex;
  static std::weak_ptr<tls_context> in_use;
  const std::scoped_lock lock(mutex);
  tls shared(in_use.lock());
  if (!shared) shared = tls::client();
  in_use = shared.context_;
  return shared;
}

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

}  // namespace ringmux

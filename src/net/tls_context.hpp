// What a `tls` handle refers to, and OpenSSL's objects as owned values.
#pragma once

#include <openssl/ssl.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <ringmux/net/tls.hpp>
#include <string>
#include <string_view>

namespace ringmux::detail {

template <auto Free>
struct openssl_freer {
  void operator()(auto* freed) const noexcept { Free(freed); }
};

template <class T, auto Free>
using openssl_ptr = std::unique_ptr<T, openssl_freer<Free>>;

/// OpenSSL counts references to the context too, but ThreadSanitizer cannot see that, and would report a race with the
/// thread that frees it after a reload.
struct ssl_freer {
  std::shared_ptr<SSL_CTX> context;

  void operator()(SSL* freed) const noexcept { SSL_free(freed); }
};
using ssl_ptr = std::unique_ptr<SSL, ssl_freer>;

/// Any thread.
class tls_context {
 public:
  enum class role : std::uint8_t { client, server };

  struct settings {
    role side;
    std::string roots;
    std::string certificate;
    std::string key;
    std::string name;
    bool verifies_peer;
  };

  /// Throws `setup_error`.
  explicit tls_context(settings wanted);

  [[nodiscard]] static const tls_context& of(const tls& handle) noexcept { return *handle.context_; }

  /// The context of `tls::client({})`, shared by all who use it at one time, since the system's roots are many.
  [[nodiscard]] static tls default_client();

  [[nodiscard]] role side() const noexcept { return settings_.side; }

  /// What the certificate of a server at `host` must be for.
  [[nodiscard]] std::string expected_name(std::string_view host) const;

  /// The state of one new connection, which keeps the certificates of this moment. Throws `std::bad_alloc`.
  [[nodiscard]] ssl_ptr open() const;

  /// Throws `setup_error`.
  void reload();

 private:
  using loaded = std::shared_ptr<SSL_CTX>;

  [[nodiscard]] loaded load() const;

  const settings settings_;
  std::mutex reloading_;  // or the slower of two reloads could put older files back
  mutable std::mutex mutex_;
  loaded current_;
};

}  // namespace ringmux::detail

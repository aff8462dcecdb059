// What the tests of TLS share: settings made from the tests' certificates, and both ends of a connection.
#pragma once

#include <fstream>
#include <sstream>

#include "certificates.hpp"
#include "support/observe.hpp"
#include "support/raw_socket.hpp"

namespace support {

using doctest::Contains;
using ringmux::setup_error;
using ringmux::tls;

/// The reply, or the error's kind and message.
inline doctest::String told(const result<bytes>& reply) {
  return (reply ? reply->str() : fmt::format("{}: {}", reply.error().kind(), reply.error())).c_str();
}

inline doctest::String told(const result<>& done) { return done ? "ok" : told(result<bytes>(done.error())); }

inline std::string contents(const std::string& file) {
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  return text.str();
}

/// No stretch of it is like another, so that a part out of place shows.
inline std::string patterned(std::size_t size) {
  std::string text;
  while (text.size() < size) text += std::to_string(size - text.size()) + ' ';
  text.resize(size);
  return text;
}

struct with_certificates {
  certificates files;

  [[nodiscard]] tls serving(const std::string& name, const std::string& client_roots = {}) const {
    return tls::server({.certificate = files.pem(name), .key = files.key(name), .client_roots = client_roots});
  }
  [[nodiscard]] tls trusting(const std::string& name = "root") const { return tls::client({.roots = files.pem(name)}); }
  [[nodiscard]] tls showing(const std::string& name) const {
    return tls::client({.roots = files.pem("root"), .certificate = files.pem(name), .key = files.key(name)});
  }
};

struct with_runtime : with_certificates {
  captured_log log;
  ringmux::runtime runtime;

  [[nodiscard]] ringmux::server echo(const tls& settings) const {
    return echo_server(runtime, {.tls = settings, .handshake_timeout = patience});
  }

  template <class Protocol = seq>
  [[nodiscard]] ringmux::channel<Protocol> connect(const std::string& address, const tls& settings) const {
    return {runtime, address, {.timeout = patience, .handshake_timeout = patience, .tls = settings}};
  }

  [[nodiscard]] doctest::String call(const std::string& address, const tls& settings) const {
    return told(connect(address, settings).call("hello").get());
  }
};

inline std::string at(std::string_view host, const std::string& address) {
  return fmt::format("{}:{}", host, port_of(address));
}

}  // namespace support

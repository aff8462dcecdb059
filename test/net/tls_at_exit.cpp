// A global that is filled in main is destroyed after the exit handlers that main caused, OpenSSL's included.
#include <cstdlib>
#include <optional>
#include <ringmux/ringmux.hpp>

#include "certificates.hpp"

namespace {

/// Makes its first connection in its destructor.
class last_words {
 public:
  last_words(const ringmux::tls& client, const ringmux::tls& server)
      : server_(ringmux::serve<ringmux::seq>(runtime_, "127.0.0.1:0", [](ringmux::bytes request) { return request; },
                                             {.tls = server})),
        pool_(runtime_, server_.address(), {.timeout = std::chrono::seconds(20), .tls = client}) {}
  last_words(const last_words&) = delete;
  last_words& operator=(const last_words&) = delete;

  ~last_words() {
    const ringmux::result<ringmux::bytes> reply = pool_.call("goodbye").get();
    if (reply && *reply == "goodbye") return;
    fmt::print(stderr, "{}\n", reply ? reply->str() : reply.error().message());
    std::_Exit(1);
  }

 private:
  ringmux::runtime runtime_;
  ringmux::server server_;
  ringmux::pool<ringmux::seq> pool_;
};

std::optional<last_words> global;

}  // namespace

int main() {
  // Before the certificates are made, so that ringmux is the first to use OpenSSL.
  const ringmux::tls client = ringmux::tls::client({.verify = false});
  const support::certificates files;
  global.emplace(client, ringmux::tls::server({.certificate = files.pem("server"), .key = files.key("server")}));
}

// Frames and records over TLS, between ringmux's own ends.
#include <ringmux/testing/simulation.hpp>

#include "support/heap.hpp"
#include "support/raw_socket.hpp"
#include "tls_fixtures.hpp"

using namespace support;

namespace {

/// A client on a blocking socket, with which a test decides what becomes of each record.
class raw_tls_client {
 public:
  raw_tls_client(const std::string& address, const tls& settings)
      : socket_(raw_socket::connect(address)), ssl_(ringmux::detail::tls_context::of(settings).open()) {
    SSL_set_fd(ssl_.get(), socket_.descriptor());
    REQUIRE(SSL_connect(ssl_.get()) == 1);
    SSL_set0_wbio(ssl_.get(), BIO_new(BIO_s_mem()));
  }

  [[nodiscard]] const raw_socket& socket() const noexcept { return socket_; }

  // These give the ciphertext, and do not send it.
  [[nodiscard]] std::string encrypted(const seq_frame& frame) const {
    const std::string text = frame.encoded();
    REQUIRE(SSL_write(ssl_.get(), text.data(), static_cast<int>(text.size())) > 0);
    return output();
  }
  [[nodiscard]] std::string key_update() const {
    REQUIRE(SSL_key_update(ssl_.get(), SSL_KEY_UPDATE_REQUESTED) == 1);
    REQUIRE(SSL_do_handshake(ssl_.get()) == 1);
    return output();
  }
  [[nodiscard]] std::string close_notify() const {
    REQUIRE(SSL_shutdown(ssl_.get()) >= 0);
    return output();
  }

  /// Ends in "|close_notify" if the server's output did.
  [[nodiscard]] std::string read_to_end() const {
    std::string text;
    for (char next = 0; SSL_read(ssl_.get(), &next, 1) == 1;) text += next;
    return text + (SSL_get_error(ssl_.get(), 0) == SSL_ERROR_ZERO_RETURN ? "|close_notify" : "");
  }

 private:
  [[nodiscard]] std::string output() const {
    BIO* const written = SSL_get_wbio(ssl_.get());
    std::string text(BIO_ctrl_pending(written), '\0');
    BIO_read(written, text.data(), static_cast<int>(text.size()));
    return text;
  }

  raw_socket socket_;
  ringmux::detail::ssl_ptr ssl_;
};

}  // namespace

TEST_SUITE_BEGIN("own");

TEST_CASE_FIXTURE(with_runtime, "frames of any size cross TLS whole, many at once") {
  const ringmux::server server = echo(serving("server"));
  const auto client = connect(server.address(), trusting());
  std::vector<std::pair<bytes, future<result<bytes>>>> calls;
  // With its header, a body of 16,376 bytes just fills a record.
  for (const std::size_t size : {0, 1, 16'375, 16'376, 16'377, 5, 65'536, 3'000'000, 12, 300'000}) {
    for (std::size_t more = 0; more < (size < 100 ? 500 : 2); ++more) {
      const bytes body = patterned(size + more);
      calls.emplace_back(body, client.call(body));
    }
  }
  std::size_t right = 0;
  for (auto& [body, reply] : calls) right += reply.get().value() == body ? 1 : 0;
  CHECK(right == calls.size());
  CHECK(told(client.close().get()) == "ok");
  CHECK(log.text().empty());
}

TEST_CASE_FIXTURE(with_runtime, "a server that speaks first is heard") {
  const auto greet = [](const ringmux::peer& client) { (void)client.push(bytes("welcome")); };
  const ringmux::server server =
      echo_server(runtime, {.on_open = greet, .tls = serving("server"), .handshake_timeout = patience});
  CHECK(told(connect(server.address(), trusting()).next(patience).get()) == "welcome");
}

TEST_CASE_FIXTURE(with_runtime, "a reset reaches the client as one, with no close_notify before it") {
  const auto reset = [](const bytes&, const ringmux::peer& client) { client.reset(); };
  const ringmux::server server =
      ringmux::serve<seq>(runtime, any_port, reset, {.tls = serving("server"), .handshake_timeout = patience});
  CHECK(call(server.address(), trusting()) == Contains("reset by peer"));
}

TEST_CASE_FIXTURE(with_runtime,
                  "records may come in any pieces, and each end's close_notify ends only its own output") {
  const ringmux::server server = echo(serving("server"));
  const raw_tls_client client(at("127.0.0.1", server.address()), trusting());
  std::string ciphertext = client.encrypted({1, "one"});
  ciphertext += client.key_update();
  ciphertext += client.encrypted({2, "two"});
  ciphertext += client.close_notify();
  for (const char byte : ciphertext) {
    client.socket().write({&byte, 1});
    settle(runtime);
  }
  CHECK(client.read_to_end() == seq_frame{1, "one"}.encoded() + seq_frame{2, "two"}.encoded() + "|close_notify");
}

TEST_CASE_FIXTURE(with_runtime, "a record that was changed or cut short reaches no handler") {
  const ringmux::server server = echo(serving("server"));
  const raw_tls_client client(at("127.0.0.1", server.address()), trusting());
  std::string record = client.encrypted({1, "hello"});
  std::string expected;
  SUBCASE("changed") { record.back() = static_cast<char>(record.back() ^ 1); }
  SUBCASE("cut short") { record.pop_back(); }
  SUBCASE("whole, with no close_notify after it") { expected = seq_frame{1, "hello"}.encoded() + "|close_notify"; }
  client.socket().write(record);
  client.socket().end_output();
  CHECK(client.read_to_end() == expected);
}

TEST_CASE_FIXTURE(with_runtime, "a server stops reading from a client that does not read") {
  const ringmux::server server = echo(serving("server"));
  const raw_tls_client client(at("127.0.0.1", server.address()), trusting());
  const seq_frame request{1, std::string(1 << 20, 'x')};
  constexpr int more_than_buffers_hold = 200;
  int taken = 0;
  for (; taken < more_than_buffers_hold; ++taken) {
    const std::string records = client.encrypted(request);
    if (client.socket().write_some(records, 200ms) < records.size()) break;
  }
  CHECK(taken < more_than_buffers_hold);
}

TEST_CASE_FIXTURE(with_certificates, "an idle connection holds no record buffers" * doctest::skip(is_sanitized)) {
  const auto bytes_per_end = [&](const tls& server_side, const tls& client_side) {
    constexpr std::int64_t count = 30;
    const ringmux::testing::simulation simulation;  // so that all is on this thread
    const ringmux::runtime runtime;
    const ringmux::server server = echo_server(runtime, {.tls = server_side});
    std::vector<ringmux::channel<seq>> clients;
    std::int64_t before = 0;
    for (std::int64_t i = 0; i <= count; ++i) {
      clients.emplace_back(runtime, server.address(), ringmux::channel_options{.tls = client_side});
      REQUIRE(clients.back().call(std::string(20'000, 'x')).get());
      if (i == 0) before = static_cast<std::int64_t>(heap_in_use());
    }
    return (static_cast<std::int64_t>(heap_in_use()) - before) / (2 * count);
  };
  // OpenSSL 3.0 needs 27 KiB and 3.6 needs 37, and one record buffer would be 17 KiB more.
  const std::int64_t added = bytes_per_end(serving("server"), trusting()) - bytes_per_end({}, {});
  CHECK(added > 0);
  CHECK(added < 42 * 1024);
}

TEST_CASE_FIXTURE(with_certificates, "in the simulation, TLS survives split writes, full buffers and resets") {
  const tls server_side = serving("server");
  const tls client_side = trusting();
  const captured_log log;
  ringmux::testing::for_each_seed(10, [&](std::uint64_t seed) {
    ringmux::testing::simulation simulation({.seed = seed, .network = {.split_chance = 0.7, .socket_buffer = 3'000}});
    const ringmux::runtime runtime;
    const ringmux::server server = echo_server(runtime, {.tls = server_side});
    const ringmux::channel<seq> client(runtime, server.address(), {.wait_for_server = true, .tls = client_side});
    for (int round = 0; round < 3; ++round) {
      const bytes body = patterned(simulation.random(0, 50'000));
      auto disturbed = client.call(body);
      simulation.run_for(simulation.random(0us, 3ms));
      simulation.inject(server.address(), ringmux::testing::fault::reset);
      const result<bytes> reply = disturbed.get();
      CHECK((reply ? *reply == body : reply.error().kind() == errc::disconnected));
      simulation.run_for(2s);
      CHECK((client.call(body).get().value() == body));
    }
  });
}

TEST_CASE_FIXTURE(with_certificates, "a send ends only when the kernel has its ciphertext") {
  ringmux::testing::simulation simulation;
  const ringmux::runtime runtime;
  const ringmux::server server = echo_server(runtime, {.tls = serving("server")});
  const ringmux::channel<seq> client(runtime, server.address(), {.tls = trusting()});
  REQUIRE(client.call("hello").get());
  simulation.inject(server.address(), ringmux::testing::fault::stall, 2s);
  auto sent = client.send(std::string(900'000, 'x'));
  simulation.run_for(1s);
  CHECK_FALSE(sent.ready());
  CHECK(told(sent.get()) == "ok");
}

TEST_SUITE_END();

// TLS between ringmux's own ends, and against the openssl tool and Redis.
#include <malloc.h>

#include <atomic>
#include <fstream>
#include <ringmux/protocols/redis.hpp>
#include <ringmux/testing/simulation.hpp>
#include <sstream>
#include <thread>

#include "certificates.hpp"
#include "protocols/real_server.hpp"
#include "support/observe.hpp"
#include "support/raw_socket.hpp"

using namespace support;
using doctest::Contains;
using ringmux::setup_error;
using ringmux::tls;
using ringmux::test::command_line;
using ringmux::test::installed;
using ringmux::test::port_of;
using ringmux::test::real_server;

namespace {

constexpr auto patience = 60s;

/// What the openssl tool can speak.
struct lines {
  static constexpr auto matching = ringmux::matching::by_order;

  static ringmux::cut cut_frame(std::string_view held) {
    const std::size_t end = held.find('\n');
    return end == std::string_view::npos ? ringmux::cut::incomplete() : ringmux::cut::frame(end + 1);
  }
};

/// The reply, or the error's kind and message.
doctest::String told(const result<bytes>& reply) {
  return (reply ? reply->str() : fmt::format("{}: {}", reply.error().kind(), reply.error())).c_str();
}

doctest::String told(const result<>& done) { return done ? "ok" : told(result<bytes>(done.error())); }

std::string contents(const std::string& file) {
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  return text.str();
}

/// No stretch of it is like another, so that a part out of place shows.
std::string patterned(std::size_t size) {
  std::string text;
  while (text.size() < size) text += std::to_string(size - text.size()) + ' ';
  text.resize(size);
  return text;
}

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

/// A shell command that runs in the directory of the certificates.
struct with_openssl : with_runtime {
  std::string tool = installed("openssl");

  [[nodiscard]] command_line shell(const std::string& command, const std::string& output) const {
    return {"/bin/sh", "-c", fmt::format("cd '{}' && {} >{} 2>&1", files.file(""), command, output)};
  }

  /// It answers each line with its reverse.
  [[nodiscard]] real_server s_server(const std::string& name, const std::string& options = {}) const {
    return real_server([&](const std::string& port, const std::filesystem::path& /*directory*/) {
      return shell(fmt::format("exec {0} s_server -rev -accept 127.0.0.1:{1} -cert {2}.pem -key {2}.key {3}", tool,
                               port, name, options),
                   "s_server.log");
    });
  }

  [[nodiscard]] doctest::String reverse(const std::string& address, const tls& settings) const {
    return told(connect<lines>(address, settings).call("hello\n").get());
  }

  /// Sends one line, and reads until the server closes. Gives what it printed, and its exit status.
  [[nodiscard]] doctest::String s_client(const ringmux::server& server, const std::string& options) const {
    const int status = ringmux::test::run_program(
        shell(fmt::format("echo hello | {} s_client -quiet -connect 127.0.0.1:{} -CAfile root.pem -verify_quiet "
                          "-verify_return_error -verify_ip 127.0.0.1 -servername localhost {}",
                          tool, port_of(server.address()), options),
              "s_client.log"));
    return fmt::format("{}status {}", contents(files.file("s_client.log")), status).c_str();
  }

  [[nodiscard]] ringmux::server answer_once(const tls& settings) const {
    const auto handler = [](const bytes& line, const ringmux::peer& client) {
      client.close();
      return bytes("you said " + line.str());
    };
    return ringmux::serve<lines>(runtime, "127.0.0.1:0", handler, {.tls = settings, .handshake_timeout = patience});
  }
};

std::string at(std::string_view host, const std::string& address) {
  return fmt::format("{}:{}", host, port_of(address));
}

}  // namespace

TEST_SUITE_BEGIN("own");

TEST_CASE("changing a pool's endpoints never leaves it in plain text by accident") {
  ringmux::runtime runtime;
  const raw_server server;
  const ringmux::pool<seq> pool{runtime, server.address()};
  CHECK(pool.send("plain").get());
  const raw_socket plain = server.accept();
  pool.set_endpoints(ringmux::endpoints::behind_name("tls://" + server.address()));
  settle(runtime);
  auto secret = pool.call("secret");
  CHECK(server.accept().read(1) == "\x16");  // a TLS handshake record
  secret.cancel();
  CHECK_THROWS_WITH_AS(pool.set_endpoints(server.address()), Contains("would be plain text"), setup_error);
  CHECK_NOTHROW(pool.set_endpoints("tcp://" + server.address()));
}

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

TEST_CASE_FIXTURE(with_runtime, "the certificate must be for the address's host, or for the name given instead") {
  const ringmux::server server = echo(serving("elsewhere"));
  const auto named = [&](const char* name) { return tls::client({.roots = files.pem("root"), .name = name}); };
  CHECK(call(server.address(), trusting()) == Contains("is not for the name 127.0.0.1, but for DNS:elsewhere.test"));
  CHECK(call(server.address(), named("elsewhere.test")) == "hello");
  CHECK(call(server.address(), named("Elsewhere.test.")) == "hello");
  CHECK(call(server.address(), named("www.elsewhere.test")) == Contains("is not for the name www.elsewhere.test"));
  CHECK(call(server.address(), named(".test")) == Contains("no name to check"));
  CHECK(call(server.address(), tls::client({.verify = false})) == "hello");
}

TEST_CASE_FIXTURE(with_runtime, "a chain is followed to any certificate among the roots") {
  CHECK(call(echo(serving("chained")).address(), trusting()) ==
        Contains("issued by \"CN=intermediate\", which is not"));
  CHECK(call(echo(serving("chained")).address(), trusting("intermediate")) == "hello");
  CHECK(call(echo(serving("self-signed")).address(), trusting("self-signed")) == "hello");

  std::ofstream(files.pem("all")) << contents(files.pem("chained")) << contents(files.pem("intermediate"))
                                  << contents(files.key("chained"));
  CHECK(call(echo(tls::server({.certificate = files.pem("all")})).address(), trusting()) == "hello");
}

TEST_CASE_FIXTURE(with_runtime, "tls:// alone trusts the system's roots, and no others") {
  const ringmux::server server = echo(serving("server"));
  const std::string address = at("tls://127.0.0.1", server.address());
  CHECK(call(address, {}) == Contains("issued by \"CN=root\", which is not among the trusted roots"));
  ::setenv("SSL_CERT_FILE", files.pem("root").c_str(), 1);
  CHECK(call(address, tls::client()) == "hello");
  CHECK(call(address, trusting("other-root")) == Contains("not among the trusted roots"));
  ::unsetenv("SSL_CERT_FILE");
}

TEST_CASE_FIXTURE(with_runtime, "a server with client roots serves only clients that they vouch for") {
  const ringmux::server server = echo(serving("server", files.pem("root")));
  CHECK(call(server.address(), showing("client")) == "hello");
  CHECK(call(server.address(), trusting()) == Contains("the server requires a client certificate"));
  CHECK(log.eventually_has("the client showed no certificate"));
  CHECK(call(server.address(), showing("stranger")) == Contains("the server refused our certificate"));
  CHECK(log.eventually_has("the client's certificate \"CN=stranger\" was issued by \"CN=other-root\""));
  CHECK(call(server.address(), showing("expired")) == Contains("certificate expired"));
}

TEST_CASE_FIXTURE(with_runtime, "TLS and plain text do not mix") {
  CHECK(call(echo({}).address(), trusting()) == Contains("it may not speak TLS"));
  CHECK_FALSE(connect(at("127.0.0.1", echo(serving("server")).address()), {}).call("hello").get());

  const raw_server talker;
  const auto client = connect(talker.address(), trusting());
  auto reply = client.call("a secret");
  const raw_socket accepted = talker.accept();
  accepted.write("220 ready\r\n");
  CHECK(told(reply.get()) == Contains("the server sent something that is not TLS"));
  CHECK_FALSE(contains(accepted.read_to_end(), "a secret"));
}

TEST_CASE_FIXTURE(with_runtime, "each end gives up on a handshake at its deadline") {
  const raw_server silent;
  const ringmux::pool<seq> client(runtime, silent.address(),
                                  {.timeout = patience, .handshake_timeout = 50ms, .tls = trusting()});
  const result<bytes> reply = client.call("hello").get();
  CHECK(outcome(reply) == "unreachable");
  CHECK(told(reply) == Contains("it did not end within 50ms"));

  const ringmux::server server = echo_server(runtime, {.tls = serving("server"), .handshake_timeout = 50ms});
  CHECK(raw_socket::connect(at("127.0.0.1", server.address())).read_to_end().empty());
  CHECK(eventually([&] { return server.connections() == 0; }));
}

TEST_CASE_FIXTURE(with_runtime, "either end can be dropped in the middle of a handshake") {
  const raw_server silent;
  std::optional client = connect(silent.address(), trusting());
  auto reply = client->call("hello");
  const raw_socket accepted = silent.accept();
  REQUIRE(accepted.has_input(patience));
  client.reset();
  CHECK(outcome(reply.get()) == "cancelled");
  const std::string client_hello = accepted.read_to_end();

  std::optional server = echo(serving("server"));
  const raw_socket halfway = raw_socket::connect(at("127.0.0.1", server->address()));
  halfway.write(client_hello);
  REQUIRE(halfway.has_input(patience));
  server.reset();
  CHECK_FALSE(halfway.read_to_end().empty());
}

TEST_CASE_FIXTURE(with_runtime, "a reload changes new connections only, and nothing if the files are bad") {
  const auto install = [&](const std::string& certificate, const std::string& key) {
    std::ofstream(files.pem("live")) << contents(files.pem(certificate));
    std::ofstream(files.key("live")) << contents(files.key(key));
  };
  install("server", "server");
  const tls settings = serving("live");
  const ringmux::server server = echo(settings);
  const auto earlier = connect(server.address(), trusting());
  CHECK(told(earlier.call("before").get()) == "before");

  install("stranger", "server");
  CHECK(told(settings.reload()) == Contains("live.key\" as the TLS key: it is not the key of the certificate"));
  install("expired", "expired");
  CHECK(told(settings.reload()) == Contains("\"CN=expired\" expired on"));
  CHECK(call(server.address(), trusting()) == "hello");

  install("stranger", "stranger");
  CHECK(told(settings.reload()) == "ok");
  CHECK(call(server.address(), trusting()) == Contains("CN=stranger"));
  CHECK(told(earlier.call("after").get()) == "after");

  const tls client = trusting("other-root");
  std::atomic<int> failed_reloads = 0;
  {
    const std::jthread reloader([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) failed_reloads += settings.reload() && client.reload() ? 0 : 1;
    });
    for (int i = 0; i < 10; ++i) CHECK(call(server.address(), client) == "hello");
  }
  CHECK(failed_reloads.load() == 0);
}

TEST_CASE_FIXTURE(with_runtime, "a mistake in setting TLS up names the file and the cause") {
  const auto serve_with = [&](const std::string& certificate, const std::string& key) {
    return tls::server({.certificate = files.file(certificate), .key = files.file(key)});
  };
  CHECK_THROWS_WITH_AS((void)serving("none"), Contains("none.pem\" as the TLS certificate: No such file"), setup_error);
  CHECK_THROWS_WITH_AS(serve_with("server.pem", "none"), Contains("none\" as the TLS key: No such file"), setup_error);
  CHECK_THROWS_WITH_AS(serve_with("server.key", "server.key"), Contains("it is not a certificate"), setup_error);
  CHECK_THROWS_WITH_AS(serve_with("server.pem", "root.pem"), Contains("it is not a private key"), setup_error);
  CHECK_THROWS_WITH_AS(serve_with("server.pem", "root.key"), Contains("it is not the key of"), setup_error);
  CHECK_THROWS_WITH_AS((void)trusting("none"), Contains("none.pem\" as the TLS roots: No such file"), setup_error);
  CHECK_THROWS_WITH_AS((void)serving("server", files.key("root")), Contains("it is not certificates"), setup_error);
  CHECK_THROWS_WITH_AS((void)tls::server({}), Contains("needs a .certificate"), setup_error);
  CHECK_THROWS_WITH_AS((void)tls::client({.key = "client.key"}), Contains("not its .certificate"), setup_error);
  CHECK(told(tls().reload()) == Contains("nothing to reload"));

  const auto echo_plainly = [](bytes request) { return request; };
  CHECK_THROWS_WITH_AS((void)ringmux::serve<seq>(runtime, "tls://127.0.0.1:0", echo_plainly),
                       Contains("needs a certificate"), setup_error);
  CHECK_THROWS_WITH_AS((void)echo(trusting()), Contains("give it a tls::server"), setup_error);
  CHECK_THROWS_WITH_AS((void)connect("127.0.0.1:1", serving("server")), Contains("give it a tls::client"), setup_error);
  CHECK_THROWS_WITH_AS((void)connect("unix:@none", trusting()), Contains("give tls::client a .name"), setup_error);
}

TEST_CASE_FIXTURE(with_certificates, "an idle connection holds no record buffers") {
  const auto heap_in_use = [] {
    ringmux::detail::reset_block_cache();
    return static_cast<std::int64_t>(::mallinfo2().uordblks);
  };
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
      if (i == 0) before = heap_in_use();
    }
    return (heap_in_use() - before) / (2 * count);
  };
  // OpenSSL 3.0 needs 27 KiB, and one record buffer would be 17 KiB more. Under a sanitizer, malloc counts nothing.
  const std::int64_t added = bytes_per_end(serving("server"), trusting()) - bytes_per_end({}, {});
  CHECK(added < 36 * 1024);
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
TEST_SUITE_BEGIN("openssl");

TEST_CASE_FIXTURE(with_openssl, "a client speaks TLS 1.2 and 1.3 to openssl s_server, and nothing older") {
  CHECK(reverse(s_server("server", "-tls1_3").address(), trusting()) == "olleh\n");
  CHECK(reverse(at("tls://localhost", s_server("server", "-tls1_2").address()), trusting()) == "olleh\n");
  CHECK(reverse(s_server("server", "-tls1_1 -cipher DEFAULT@SECLEVEL=0").address(), trusting()) ==
        Contains("we need 1.2 or later"));
}

TEST_CASE_FIXTURE(with_openssl, "a bad certificate is refused with what is wrong with it, and no request leaves") {
  for (const auto& [name, fault] : {std::pair{"expired", "expired on 2"},
                                    {"early", "is not valid until 2"},
                                    {"elsewhere", "is not for the name localhost, but for DNS:elsewhere.test"},
                                    {"self-signed", "is self-signed"},
                                    {"stranger", "was issued by \"CN=other-root\""}}) {
    const real_server server = s_server(name);
    const result<bytes> reply = connect<lines>(at("localhost", server.address()), trusting()).call("hello\n").get();
    CHECK(outcome(reply) == "unreachable");
    CHECK(told(reply) == Contains(fmt::format("the server's certificate \"CN={}\" {}", name, fault).c_str()));
  }
}

TEST_CASE_FIXTURE(with_openssl, "a client names the host that it wants, unless that is an IP address") {
  const std::string second = " -cert2 server.pem -key2 server.key";
  CHECK(reverse(at("localhost", s_server("expired", "-servername localhost" + second).address()), trusting()) ==
        "olleh\n");
  CHECK(reverse(s_server("expired", "-servername 127.0.0.1" + second).address(), trusting()) == Contains("CN=expired"));
}

TEST_CASE_FIXTURE(with_openssl, "a client shows its certificate to openssl s_server") {
  const std::string demand = "-Verify 1 -verify_return_error -CAfile root.pem ";
  const real_server newer = s_server("server", demand + "-tls1_3");
  CHECK(reverse(newer.address(), showing("client")) == "olleh\n");
  CHECK(reverse(newer.address(), trusting()) == Contains("the server requires a client certificate"));
  const real_server older = s_server("server", demand + "-tls1_2");
  CHECK(reverse(older.address(), showing("client")) == "olleh\n");
  CHECK(reverse(older.address(), showing("stranger")) == Contains("the server refused our certificate"));
}

TEST_CASE_FIXTURE(with_openssl, "a server answers openssl s_client in TLS 1.2 and 1.3, and ends with close_notify") {
  const ringmux::server server = answer_once(serving("server"));
  CHECK(s_client(server, "-tls1_3") == "you said hello\nstatus 0");
  CHECK(s_client(server, "-tls1_2") == "you said hello\nstatus 0");
  CHECK(s_client(server, "-tls1_1 -cipher DEFAULT@SECLEVEL=0") == Contains("alert protocol version"));
}

TEST_CASE_FIXTURE(with_openssl, "a server checks the certificate of openssl s_client") {
  const ringmux::server server = answer_once(serving("server", files.pem("root")));
  CHECK(s_client(server, "-cert client.pem -key client.key") == "you said hello\nstatus 0");
  CHECK(s_client(server, "") == Contains("alert certificate required"));
  CHECK(s_client(server, "-cert expired.pem -key expired.key -tls1_2") == Contains("alert certificate expired"));
  CHECK(s_client(server, "-cert self-signed.pem -key self-signed.key") == Contains("alert unknown ca"));
}

TEST_CASE_FIXTURE(with_openssl, "a key that is encrypted, or of another algorithm, is refused") {
  const auto serve_with_key_from = [&](const std::string& command) {
    REQUIRE(ringmux::test::run_program(shell(fmt::format("{} {} -out made.key", tool, command), "made.log")) == 0);
    return tls::server({.certificate = files.pem("server"), .key = files.key("made")});
  };
  CHECK_THROWS_WITH_AS(serve_with_key_from("pkey -in server.key -aes128 -passout pass:secret"),
                       Contains("it is encrypted"), setup_error);
  CHECK_THROWS_WITH_AS(serve_with_key_from("genpkey -algorithm ed25519"), Contains("not the key of"), setup_error);
}

TEST_SUITE_END();
TEST_SUITE_BEGIN("redis");

TEST_CASE_FIXTURE(with_runtime, "a pool speaks to Redis over TLS with a client certificate, also after a restart") {
  using ringmux::redis;
  real_server server([&](const std::string& port, const std::filesystem::path& directory) {
    command_line words = ringmux::test::redis_command("0", directory);
    words.insert(words.end(), {"--tls-port", port, "--tls-cert-file", files.pem("server"), "--tls-key-file",
                               files.key("server"), "--tls-ca-cert-file", files.pem("root")});
    return words;
  });
  const ringmux::pool<redis> client(
      runtime, "tls://" + server.address(),
      {.timeout = patience, .protocol = redis{.version = 3}, .handshake_timeout = patience, .tls = showing("client")});
  const std::string large = patterned(2'000'000);
  CHECK(client.call(redis::typed<bool>("SET", "key", large)).get().value());
  CHECK((client.call(redis::typed<bytes>("GET", "key")).get().value() == large));

  ringmux::test::check_restart_under_load(server, [&client](std::uint64_t number) -> result<bool> {
    const result<bytes> reply = client.call(redis::typed<bytes>("ECHO", number)).get();
    if (!reply) return reply.error();
    return *reply == std::to_string(number);
  });
}

TEST_SUITE_END();

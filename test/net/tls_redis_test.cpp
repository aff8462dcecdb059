// TLS against Redis.
#include <ringmux/protocols/redis.hpp>

#include "support/real_server.hpp"
#include "tls_fixtures.hpp"

using namespace support;

TEST_SUITE_BEGIN("redis");

TEST_CASE_FIXTURE(with_runtime, "a pool speaks to Redis over TLS with a client certificate, also after a restart") {
  using ringmux::redis;
  real_server server([&](const std::string& port, const scratch_directory& directory) {
    command_line words = redis_command("0", directory);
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

  check_restart_under_load(server, [&client](std::uint64_t number) {
    return is_answered_with(client.call(redis::typed<bytes>("ECHO", number)).get(), std::to_string(number));
  });
}

TEST_SUITE_END();

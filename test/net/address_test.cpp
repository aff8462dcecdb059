// Addresses as people write them, and connecting to each kind.
#include "net/address.hpp"

#include <filesystem>
#include <fstream>

#include "support/observe.hpp"
#include "support/raw_socket.hpp"
#include "support/scratch_directory.hpp"

using namespace support;
using ringmux::detail::address;

namespace {

std::string parsed(std::string_view written) {
  try {
    const address read = address::parse(written);
    return read.literal ? to_string(*read.literal) : fmt::format("name {} {}", read.host, read.port);
  } catch (const ringmux::setup_error& refusal) {
    return refusal.what();
  }
}

ringmux::server serve_at(const ringmux::runtime& runtime, const std::string& where) {
  return ringmux::serve<seq>(runtime, where, echo);
}

std::string call(const ringmux::runtime& runtime, const std::string& where) {
  return outcome(ringmux::pool<seq>(runtime, where).call("hello").get());
}

}  // namespace

TEST_CASE("an address is read as people write it") {
  CHECK(parsed(" 127.0.0.1 : 80\r\n") == "127.0.0.1:80");
  CHECK(parsed("TCP://[::1]:8899") == "[::1]:8899");
  CHECK(parsed(":80") == "0.0.0.0:80");
  CHECK(parsed("TLS://[::1]:443") == "[::1]:443");
  CHECK(address::parse("tls://localhost:443").secure);
  CHECK_FALSE(address::parse("tcp://localhost:443").secure);
  CHECK(parsed("Db-1.example.org:5432") == "name Db-1.example.org 5432");
  CHECK(parsed("/run/a b.sock") == "unix:/run/a b.sock");
  CHECK(parsed("UNIX:///run/x") == "unix:/run/x");
  CHECK(parsed("unix:@name") == "unix:@name");
}

TEST_CASE("a bad address is refused with the cause") {
  CHECK(contains(parsed(""), "HOST:PORT"));
  CHECK(contains(parsed("localhost"), "HOST:PORT"));
  CHECK(contains(parsed("[::1]"), "HOST:PORT"));
  CHECK(contains(parsed("::1:80"), "brackets"));
  CHECK(contains(parsed("[::g]:80"), "no IPv6"));
  CHECK(contains(parsed("host:65536"), "0 to 65535"));
  CHECK(contains(parsed("host:http"), "0 to 65535"));
  CHECK(contains(parsed("host:"), "0 to 65535"));
  CHECK(contains(parsed("10.0.0.010:80"), "leading zeros"));
  CHECK(contains(parsed("10.1:80"), "four numbers"));
  CHECK(contains(parsed("http://host:80"), "schemes"));
  CHECK(contains(parsed("a\x1b b:80"), "a\\x1b b"));
  CHECK(contains(parsed("/" + std::string(200, 'x')), "at most 107"));
}

TEST_CASE("calls go over IPv4, a host name, and both kinds of Unix socket") {
  const ringmux::runtime runtime;
  const scratch_directory directory;
  const std::string path = directory.file("socket");
  for (const std::string& where : {std::string(any_port), "unix:" + path, "unix:@" + path})
    CHECK(call(runtime, serve_at(runtime, where).address()) == "hello");
  const auto named = serve_at(runtime, "localhost:0");
  CHECK(call(runtime, "localhost" + named.address().substr(named.address().rfind(':'))) == "hello");
}

TEST_CASE("calls go over IPv6" *
          doctest::skip(!contains(
              std::string(std::istreambuf_iterator<char>(std::ifstream("/proc/net/if_inet6").rdbuf()), {}), " lo"))) {
  const ringmux::runtime runtime;
  const auto server = serve_at(runtime, "[::1]:0");
  CHECK(server.address().starts_with("[::1]:"));
  CHECK(call(runtime, server.address()) == "hello");
}

TEST_CASE("an address in use is an error, and is free again once its server is dropped") {
  const ringmux::runtime runtime{two_cores};
  const scratch_directory directory;
  const std::string path = directory.file("socket");
  for (const std::string& where : {std::string(any_port), "unix:" + path, "unix:@" + path}) {
    std::string used;
    {
      const auto server = serve_at(runtime, where);
      used = server.address();
      CHECK(call(runtime, used) == "hello");
      CHECK_THROWS_WITH_AS((void)serve_at(runtime, used), doctest::Contains("already in use"), ringmux::setup_error);
    }
    CHECK(call(runtime, serve_at(runtime, used).address()) == "hello");
  }
  CHECK_FALSE(std::filesystem::exists(path));
}

TEST_CASE("a socket file that a killed server left is replaced, and any other file is not") {
  const ringmux::runtime runtime;
  const scratch_directory directory;
  const std::string path = directory.file("socket");
  const auto where = address::parse(path).literal.value();
  const raw_socket killed(::socket(AF_UNIX, SOCK_STREAM, 0));
  REQUIRE(::bind(killed.descriptor(), where.get(), where.size) == 0);
  CHECK(call(runtime, serve_at(runtime, path).address()) == "hello");

  std::ofstream(path) << "precious";
  CHECK_THROWS_AS((void)serve_at(runtime, path), ringmux::setup_error);
  CHECK(std::filesystem::remove(path));
}

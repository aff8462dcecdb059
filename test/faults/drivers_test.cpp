// Which driver a program gets where io_uring is refused, or where one is asked for.
#include "callers.hpp"
#include "server_process.hpp"
#include "support/prerequisites.hpp"

using namespace support;

namespace {

std::string driver_of(const server_process& server) {
  const ringmux::runtime host;
  return ask(ringmux::channel<seq>(host, server.address()), "driver");
}

}  // namespace

TEST_SUITE("drivers") {
  TEST_CASE("where a seccomp filter refuses io_uring, a program runs on epoll and can say why") {
    const server_process server({.cores = 2, .hardship = "no-io-uring", .driver = "auto"});
    const std::string driver = driver_of(server);
    CHECK(driver.starts_with("epoll: io_uring was refused (io_uring_setup: Operation not permitted)"));
    CHECK(contains(driver, "seccomp"));
  }

  TEST_CASE("a program that insists on io_uring does not start where it is refused") {
    server_process server({.hardship = "no-io-uring", .driver = "io_uring"});
    CHECK(server.address().starts_with("cannot start a reactor: io_uring was refused"));
    CHECK(server.address().ends_with("because RINGMUX_DRIVER asks for it"));
    CHECK(server.wait().status == 1);
  }

  TEST_CASE("RINGMUX_DRIVER forces a driver, and a wrong name is refused") {
    CHECK(driver_of(server_process({.driver = "epoll"})) == "epoll: RINGMUX_DRIVER asks for it");
    CHECK(server_process({.driver = "kqueue"}).address().ends_with("must be auto, io_uring or epoll"));
  }

  TEST_CASE("the runtime's option overrules RINGMUX_DRIVER") {
    ringmux::runtime host({.driver = ringmux::driver_choice::epoll});
    CHECK(host.driver_name() == "epoll");
    CHECK(host.driver_reason() == "the runtime's options ask for it");
    CHECK(host.spawn([] { return ringmux::driver_reason(); }).get() == host.driver_reason());
  }
}

TEST_SUITE("locked_memory") {
  TEST_CASE("where locked memory is too small for every core's ring, all run on epoll and can say why") {
    skip_unless(driver_of(server_process({.driver = "auto"})).starts_with("io_uring"), "io_uring is refused anyway");
    const server_process server({.cores = 4, .hardship = "little-locked-memory", .driver = "auto"});
    const std::string driver = driver_of(server);
    CHECK(driver.starts_with("epoll: io_uring was refused"));
    CHECK(contains(driver, "ulimit -l"));
  }
}

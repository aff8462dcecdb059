// Faults of connections on real sockets. Each suite is a test of its own, since some take long or may have to skip.
#include <doctest/doctest.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <deque>
#include <ringmux/ringmux.hpp>
#include <thread>

#include "server_process.hpp"
#include "support/observe.hpp"
#include "support/prerequisites.hpp"
#include "support/process_usage.hpp"
#include "support/raw_socket.hpp"

namespace kernel_faults_test {

using namespace support;
using pending_reply = ringmux::future<ringmux::result<bytes>>;

template <class Client>
std::string ask(const Client& client, std::string_view request) {
  const ringmux::result<bytes> reply = client.call(request, patience).get();
  return reply ? reply->str() : reply.error().message();
}

std::vector<ringmux::channel<seq>> many_channels(const ringmux::runtime& host, const std::string& address,
                                                 std::size_t count) {
  std::vector<ringmux::channel<seq>> made;
  made.reserve(count);
  const ringmux::channel_options options{.timeout = patience, .connect_timeout = patience};
  while (made.size() < count) made.emplace_back(host, address, options);
  return made;
}

/// Makes one call on each channel at once, each with its own bytes, and counts the right replies.
template <class Meanwhile>
std::size_t echo_on_each(const std::vector<ringmux::channel<seq>>& channels, std::size_t size, Meanwhile meanwhile) {
  const auto request = [size](std::size_t index) { return fmt::format("{:>{}}", index, size); };
  std::vector<pending_reply> replies;
  replies.reserve(channels.size());
  for (const auto& channel : channels) replies.push_back(channel.call(request(replies.size())));
  meanwhile();
  std::size_t right = 0;
  for (std::size_t index = 0; index < replies.size(); ++index)
    if (replies[index].get().value_or({}) == request(index)) ++right;
  return right;
}

/// Changes a soft limit of a process for as long as it lives.
class changed_limit {
 public:
  changed_limit(pid_t process, decltype(RLIMIT_AS) resource, rlim_t value) : process_(process), resource_(resource) {
    REQUIRE(::prlimit(process_, resource_, nullptr, &before_) == 0);
    const rlimit changed{.rlim_cur = value, .rlim_max = before_.rlim_max};
    skip_unless(::prlimit(process_, resource_, &changed, nullptr) == 0, "a hard resource limit is too low");
  }
  changed_limit(const changed_limit&) = delete;
  changed_limit& operator=(const changed_limit&) = delete;
  ~changed_limit() { ::prlimit(process_, resource_, &before_, nullptr); }

 private:
  pid_t process_;
  decltype(RLIMIT_AS) resource_;
  rlimit before_{};
};

TEST_SUITE("connections") {
  TEST_CASE("a killed server's port is free as soon as its process has ended") {
    const ringmux::runtime runtime;
    for (int round = 0; round < 10; ++round) {
      server_process killed;
      const ringmux::pool<seq> pool{runtime, killed.address()};
      REQUIRE(pool.call("hello").get());
      killed.signal(SIGKILL);
      (void)killed.wait();
      CHECK_NOTHROW((void)ringmux::serve<seq>(runtime, killed.address(), echo));
    }
  }

  TEST_CASE("a server that gets SIGTERM under load answers all that it has read, then closes") {
    const ringmux::runtime host;
    server_process server({.cores = 2});
    const ringmux::pool<seq> pool{host, server.address(), {.timeout = patience, .spread = ringmux::spread::even}};
    std::deque<pending_reply> pending;
    std::size_t answered = 0;
    constexpr std::size_t window = 500;
    const std::string slow_and_large = "slow" + std::string(2'000, '.');
    for (bool failing = false; !failing || !pending.empty(); pending.pop_front()) {
      while (!failing && pending.size() < window) pending.push_back(pool.call(slow_and_large));
      const ringmux::result<bytes> reply = pending.front().get();
      if (!reply) failing = true;
      if (reply) ++answered;
      if (reply && answered == window) server.signal(SIGTERM);
    }
    CHECK(answered >= window);
    CHECK(server.read_line() == std::to_string(answered));
    CHECK(server.wait().status == 0);
  }

  TEST_CASE("when a socket is closed with a receive pending, the peer sees the close") {
    // Both runtimes live on, so nothing but the close itself can tell the peer.
    const ringmux::runtime client_side;
    const ringmux::runtime server_side;
    std::optional server = echo_server(server_side);
    std::optional<ringmux::channel<seq>> link{std::in_place, client_side, server->address()};
    REQUIRE(ask(*link, "first") == "first");
    SUBCASE("by the client") {
      link.reset();
      CHECK(eventually([&] { return server->connections() == 0; }));
    }
    SUBCASE("by the server") {
      server.reset();
      CHECK(link->next(patience).get().error().kind() == errc::disconnected);
    }
  }

  TEST_CASE("the peer sees a close although a forked child still holds the socket") {
    const ringmux::runtime host;
    const raw_server server;
    std::optional<ringmux::channel<seq>> link{std::in_place, host, server.address()};
    REQUIRE(link->send("first").get());
    const raw_socket peer = server.accept();
    const pid_t child = ::fork();
    REQUIRE(child >= 0);
    if (child == 0) std::_Exit(static_cast<int>(::sleep(60)));
    link.reset();
    CHECK_NOTHROW((void)peer.read_to_end());
    ::kill(child, SIGKILL);
    ::waitpid(child, nullptr, 0);
  }

  TEST_CASE("what is behind a short read is read too, although no further event announces it") {
    const server_process server;
    const raw_socket client = raw_socket::connect(server.address());
    client.write(seq_frame{1, "first"});
    REQUIRE(client.read_frame().body == "first");
    server.pause();
    client.write(seq_frame{2, "second"});
    SUBCASE("the end of the input") {
      client.end_output();
      server.signal(SIGCONT);
      CHECK(client.read_to_end() == seq_frame{2, "second"}.encoded());
    }
    SUBCASE("what follows urgent data") {
      REQUIRE(::send(client.descriptor(), "!", 1, MSG_OOB) == 1);
      client.write(seq_frame{3, "third"});
      server.signal(SIGCONT);
      CHECK(client.read_frame().body == "second");
      CHECK(client.read_frame().body == "third");
    }
  }

  TEST_CASE("when receive buffers run out, reading resumes and nothing is lost") {
    const ringmux::runtime host;
    const server_process server;
    // More connections than the io_uring driver has buffers, all with input when the server next looks.
    const auto channels = many_channels(host, server.address(), 700);
    REQUIRE(echo_on_each(channels, 1, [] {}) == channels.size());
    server.pause();
    CHECK(echo_on_each(channels, 20'000, [&] {
            CHECK(channels.back().send("behind the last request").get());
            server.signal(SIGCONT);
          }) == channels.size());
  }

  TEST_CASE("a reset ends the calls on that connection, and the next call gets a new one") {
    const ringmux::runtime host;
    const server_process server;
    const ringmux::channel<seq> link{host, server.address()};
    const ringmux::error lost = link.call("reset", patience).get().error();
    CHECK(lost.kind() == errc::disconnected);
    CHECK(lost.maybe_sent());
    CHECK(ask(link, "again") == "again");
  }
}

std::string driver_of(const server_process& server) {
  const ringmux::runtime host;
  return ask(ringmux::channel<seq>(host, server.address()), "driver");
}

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

TEST_SUITE("exhaustion") {
  TEST_CASE("a server that is out of descriptors serves the connections that it has, and the others later") {
    const ringmux::runtime host;
    const server_process server;
    const ringmux::channel<seq> early{host, server.address()};
    REQUIRE(ask(early, "first") == "first");
    constexpr std::size_t spare = 3;
    const std::size_t most = descriptors_of(server.id()) + spare;
    std::optional<changed_limit> limit{std::in_place, server.id(), RLIMIT_NOFILE, most};
    const auto late = many_channels(host, server.address(), 10 * spare);
    const auto echoed = echo_on_each(late, 1, [&] {
      CHECK(eventually([&] { return descriptors_of(server.id()) >= most; }));
      for (int round = 0; round < 5; ++round) CHECK(ask(early, "slow") == "slow");
      CHECK(std::stoul(ask(early, "connections")) < late.size());
      limit.reset();
    });
    CHECK(echoed == late.size());
    CHECK(early.stats().connections_closed == 0);
  }

  TEST_CASE("a client that is out of descriptors fails only the calls that need a new connection") {
    const ringmux::runtime host;
    const server_process server;
    const ringmux::channel<seq> early{host, server.address()};
    const ringmux::channel<seq> late{host, server.address()};
    REQUIRE(ask(early, "first") == "first");
    {
      const changed_limit limit(::getpid(), RLIMIT_NOFILE, 0);
      CHECK(contains(ask(late, "first"), "Too many open files"));
      CHECK(ask(early, "second") == "second");
    }
    CHECK(eventually([&] { return ask(late, "second") == "second"; }));
  }

  TEST_CASE("a server that has no memory for one connection's frame drops only that connection") {
    const ringmux::runtime host;
    const server_process server;
    const ringmux::channel<seq> modest{host, server.address()};
    const ringmux::channel<seq> greedy{host, server.address()};
    REQUIRE(ask(modest, "first") == "first");
    const changed_limit limit(server.id(), RLIMIT_AS, (kibibytes_of(server.id(), "VmSize") << 10) + (24 << 20));
    CHECK(greedy.call(std::string(40 << 20, 'x'), patience).get().error().kind() == errc::disconnected);
    CHECK(ask(modest, "second") == "second");
    CHECK(modest.stats().connections_closed == 0);
    CHECK(ask(greedy, "less") == "less");
  }
}

TEST_SUITE("ten_thousand") {
  TEST_CASE("one server holds 10,000 connections, serves them all, and gives their descriptors back") {
    constexpr std::size_t count = 10'000;
    const changed_limit limit(::getpid(), RLIMIT_NOFILE, count + 100);
    const ringmux::runtime host;
    const server_process server({.cores = 2});
    const std::size_t descriptors = descriptors_of(server.id());
    const std::size_t memory = kibibytes_of(server.id(), "VmRSS");
    auto channels = many_channels(host, server.address(), count);
    for (int round = 0; round < 3; ++round) CHECK(echo_on_each(channels, 100, [] {}) == count);
    CHECK(ask(channels.front(), "connections") == std::to_string(count));
    fmt::print("the server's resident memory grew by {} bytes per connection\n",
               (kibibytes_of(server.id(), "VmRSS") - memory) * 1024 / count);
    channels.clear();
    CHECK(eventually([&] { return descriptors_of(server.id()) == descriptors; }));
  }
}

TEST_SUITE("not_reading") {
  TEST_CASE("a live peer that stops reading for a minute keeps its connection") {
    const ringmux::runtime host;
    const server_process server;
    const ringmux::channel<seq> idle{host, server.address()};
    const ringmux::channel<seq> writing{host, server.address()};
    REQUIRE(ask(idle, "first") == "first");
    REQUIRE(ask(writing, "first") == "first");
    server.pause();
    const std::string more_than_the_buffers(32 << 20, 'x');
    pending_reply reply = writing.call(more_than_the_buffers, ringmux::forever);
    std::this_thread::sleep_for(1min);
    server.signal(SIGCONT);
    CHECK((reply.get().value() == more_than_the_buffers));
    CHECK(ask(idle, "second") == "second");
    CHECK(idle.stats().connections_closed + writing.stats().connections_closed == 0);
  }
}

/// A server and this thread, each in a new network namespace, with a cable between them.
class two_machines {
 public:
  two_machines() {
    skip_unless(shell("command -v ip && command -v nsenter"), "ip or nsenter is not installed");
    skip_unless(::unshare(CLONE_NEWNET) == 0, "making a network namespace takes CAP_SYS_ADMIN");
    server_.emplace(server_process::settings{.address = ":4000"});
    REQUIRE(::unshare(CLONE_NEWNET) == 0);
    skip_unless(shell(fmt::format("ip link add cable type veth peer name cable netns {}", server_->id())),
                "the kernel makes no veth pair");
    on_both("ip address add 10.0.0.$own/24 dev cable && ip link set cable up");
  }

  static constexpr std::string_view server_address = "10.0.0.2:4000";
  [[nodiscard]] const server_process& server() const { return server_.value(); }

  /// Frames go out to a hardware address that nobody has, so neither kernel hears of any error.
  void partition() const { on_both("ip neighbour replace 10.0.0.$other lladdr 02:00:00:00:00:99 dev cable"); }
  void heal() const { on_both("ip neighbour delete 10.0.0.$other dev cable"); }

 private:
  static bool shell(std::string_view command) {
    return std::system(fmt::format("PATH=$PATH:/usr/sbin:/sbin; {{ {}; }} >/dev/null", command).c_str()) == 0;
  }

  void on_both(std::string_view command) const {
    REQUIRE(shell(fmt::format("own=1 other=2 sh -c '{}'", command)));
    REQUIRE(shell(fmt::format("own=2 other=1 nsenter --net --target {} sh -c '{}'", server().id(), command)));
  }

  std::optional<server_process> server_;
};

TEST_SUITE("partition") {
  TEST_CASE("a peer that vanishes without FIN or RST is found out by default, idle or mid-write, and reconnected") {
    const two_machines network;
    const ringmux::runtime host;
    const std::size_t descriptors = descriptors_of(network.server().id());
    const auto channels = many_channels(host, std::string(two_machines::server_address), 4);
    REQUIRE(echo_on_each(channels, 1, [] {}) == channels.size());

    const std::string more_than_the_buffers(32 << 20, 'x');
    network.server().pause();
    pending_reply held_back = channels[3].call(more_than_the_buffers);
    std::this_thread::sleep_for(1s);
    network.partition();
    const ringmux::time_point cut = ringmux::now();
    const auto expect_loss = [cut](std::string_view state, pending_reply end) {
      const ringmux::error cause = end.get().error();
      CHECK_MESSAGE(cause.kind() == errc::disconnected, cause.message());
      fmt::print("{}: {} after the cut, {}\n", state, ringmux::to_string(ringmux::now() - cut), cause);
    };
    pending_reply small_write = channels[1].call("small");
    pending_reply large_write = channels[2].call(more_than_the_buffers);
    expect_loss("idle", channels[0].next(patience));
    expect_loss("after a write", std::move(small_write));
    expect_loss("in a write", std::move(large_write));
    expect_loss("behind a closed window", std::move(held_back));
    network.server().signal(SIGCONT);
    CHECK(eventually([&] { return descriptors_of(network.server().id()) == descriptors; }));

    network.heal();
    for (const auto& channel : channels) CHECK(eventually([&] { return ask(channel, "again") == "again"; }));
  }
}

}  // namespace kernel_faults_test

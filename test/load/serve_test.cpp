// The `serve` command, good and bad.
#include <algorithm>
#include <csignal>

#include "program.hpp"
#include "support/raw_socket.hpp"

namespace ringmux::load::program {
namespace {

TEST_CASE("serve prints its address, echoes, refuses a port in use, and ends cleanly on a signal") {
  for (const int signal : {SIGINT, SIGTERM}) {
    tool_server echo;
    const std::string& address = echo.address;
    CHECK(report_of({address}, 0).at("settings").at("target").get<std::string>() == address);
    check_complaint({"serve", address}, 2, "in use");

    echo.process.signal(signal);
    const ended_process ended = echo.process.wait();
    CHECK(ended.status == 0);
    CHECK(ended.out.empty());
  }
}

TEST_CASE("after a signal, serve still sends the reply to a request that it has read") {
  tool_server echo;
  auto link = raw_socket::connect(echo.address);

  // More than the kernel's buffers hold, so most of the reply is still in the server when the signal comes.
  std::string request(4 + (std::size_t{32} << 20), '\0');
  request[0] = 2;
  link.write(request);
  CHECK(link.has_input(20s));
  echo.process.signal(SIGTERM);
  CHECK((link.read(request.size()) == request));
  link.close();
  CHECK(echo.process.wait().status == 0);
}

TEST_CASE("the library's own client gets every reply right from a server that delays, reorders, repeats and splits") {
  const tool_server bad{{"--delay=0ms-2ms", "--reorder=20%", "--duplicate=20%", "--split=20%"}};
  CHECK(count_at(report_of_calls("300", {bad.address, "--size", "8-200"}, 0), "ok") == 300);
}

/// The ids of the replies to 40 requests, in the order in which they came.
std::vector<std::uint32_t> replies_from(std::vector<std::string> faults) {
  const tool_server bad{std::move(faults)};
  const auto link = raw_socket::connect(bad.address);
  link.write(numbered_frames(40, 0));
  link.end_output();
  const std::string replies = link.read_to_end();
  constexpr std::size_t header_bytes = 8;
  std::vector<std::uint32_t> ids;
  for (std::size_t at = header_bytes - 1; at < replies.size(); at += header_bytes)
    ids.push_back(static_cast<unsigned char>(replies[at]));
  return ids;
}

TEST_CASE("each fault of serve does what it says, and a seed repeats it") {
  const auto dropped = replies_from({"--drop=50%", "--seed=5"});
  CHECK((dropped.size() > 5 && dropped.size() < 35));
  CHECK((dropped == replies_from({"--drop=50%", "--seed=5"})));
  CHECK((dropped != replies_from({"--drop=50%", "--seed=6"})));
  CHECK(replies_from({"--duplicate=100%"}).size() == 80);
  CHECK(replies_from({"--reset=100%"}).empty());

  const auto reordered = replies_from({"--reorder=50%"});
  CHECK(reordered.size() == 40);
  CHECK_FALSE(std::ranges::is_sorted(reordered));
  const auto start = std::chrono::steady_clock::now();
  const auto in_order = replies_from({"--delay=1ms-9ms", "--split=100%"});
  CHECK(std::chrono::steady_clock::now() - start > 40ms);
  CHECK(in_order.size() == 40);
  CHECK(std::ranges::is_sorted(in_order));
}

TEST_CASE("serve --reset sends a reset, not an orderly close") {
  for (const char* driver : {"--driver=auto", "--driver=epoll"}) {
    const tool_server bad{{"--reset=100%", driver}};
    const json report = report_of_calls("1", {bad.address}, 1);
    CHECK(contains(report.at("causes").at("disconnected").get<std::string>(), "reset by peer"));
  }
}

}  // namespace
}  // namespace ringmux::load::program

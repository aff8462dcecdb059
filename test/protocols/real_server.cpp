#include "real_server.hpp"

#include <arpa/inet.h>
#include <doctest/doctest.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <system_error>
#include <thread>

namespace ringmux::test {
namespace {

using namespace std::chrono_literals;

int checked(int outcome, const char* what) {
  if (outcome < 0) throw std::system_error(errno, std::generic_category(), what);
  return outcome;
}

std::string_view environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

sockaddr_in loopback(std::uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
}

/// The child leads a process group of its own, so that what it forks can be killed with it.
pid_t spawn(command_line words) {
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  const pid_t child = checked(fork(), "fork");
  if (child == 0) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execv(arguments[0], arguments.data());
    _exit(127);
  }
  setpgid(child, child);
  return child;
}

void wait_until(std::string_view what, const std::function<bool()>& holds) {
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline)
      throw std::runtime_error(fmt::format("gave up waiting for {}", what));
    std::this_thread::sleep_for(2ms);
  }
}

}  // namespace

void skip_for_lack_of(std::string_view what) {
  const bool required = environment("CI") == "true";
  fmt::print(stderr, "{}: this test needs {}; `subprojects/install --ci` installs it\n",
             required ? "FAILED" : "SKIPPED", what);
  std::fflush(nullptr);
  std::_Exit(required ? 1 : 77);
}

std::string installed(std::string_view program) {
  std::istringstream directories(fmt::format("{}:/usr/sbin", environment("PATH")));
  for (std::string directory; std::getline(directories, directory, ':');)
    if (std::string path = fmt::format("{}/{}", directory, program); access(path.c_str(), X_OK) == 0) return path;
  skip_for_lack_of(program);
}

std::string built(const char* variable, std::string_view needs) {
  if (environment(variable).empty()) skip_for_lack_of(needs);
  return std::string(environment(variable));
}

int run_program(const command_line& words) {
  int status = 0;
  checked(waitpid(spawn(words), &status, 0), "waitpid");
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

std::string port_of(std::string_view address) { return std::string(address.substr(address.rfind(':') + 1)); }

real_server::real_server(const command_maker& make) {
  try {
    // A socket that is bound and does not listen keeps the kernel from giving the port to anyone else, also during a
    // restart, and yet lets a server that sets SO_REUSEADDR have it.
    reservation_ = checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
    const int on = 1;
    checked(setsockopt(reservation_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), "setsockopt");
    sockaddr_in place = loopback(0);
    socklen_t size = sizeof place;
    checked(bind(reservation_, reinterpret_cast<sockaddr*>(&place), size), "bind");
    checked(getsockname(reservation_, reinterpret_cast<sockaddr*>(&place), &size), "getsockname");
    port_ = ntohs(place.sin_port);

    std::string name = std::filesystem::temp_directory_path() / "ringmux-XXXXXX";
    checked(mkdtemp(name.data()) != nullptr ? 0 : -1, "mkdtemp");
    directory_ = name;
    command_ = make(std::to_string(port_), directory_);
    start();
  } catch (...) {
    release();
    throw;
  }
}

real_server::~real_server() { release(); }

void real_server::release() noexcept {
  if (group_ != 0) {
    ::kill(-group_, SIGKILL);
    waitpid(group_, nullptr, 0);
  }
  if (reservation_ >= 0) close(reservation_);
  std::error_code ignored;
  if (!directory_.empty()) std::filesystem::remove_all(directory_, ignored);
}

std::string real_server::address() const { return fmt::format("127.0.0.1:{}", port_); }

bool real_server::accepts() const {
  const int probe = checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
  const sockaddr_in place = loopback(port_);
  const bool connected = connect(probe, reinterpret_cast<const sockaddr*>(&place), sizeof place) == 0;
  close(probe);
  return connected;
}

void real_server::start() {
  group_ = spawn(command_);
  wait_until(command_.front() + " to listen", [this] {
    if (waitpid(group_, nullptr, WNOHANG) == 0) return accepts();
    group_ = 0;
    throw std::runtime_error(command_.front() + " ended before it listened");
  });
}

void real_server::kill() {
  if (group_ == 0) return;
  ::kill(-group_, SIGKILL);
  waitpid(std::exchange(group_, 0), nullptr, 0);
  wait_until("the server's children to end", [this] { return !accepts(); });
}

command_line redis_command(const std::string& port, const std::filesystem::path& directory) {
  return {installed("redis-server"),
          "--bind",
          "127.0.0.1",
          "--port",
          port,
          "--dir",
          directory,
          "--save",
          "",
          "--logfile",
          "log",
          "--enable-debug-command",
          "local"};
}

command_line memcached_command(const std::string& port, const std::filesystem::path& /*directory*/) {
  // It heeds --user only if root starts it, and then insists on one.
  return {installed("memcached"), "--listen=127.0.0.1", "--port=" + port, "--udp-port=0", "--threads=2", "--user=root"};
}

command_line nsd_command(const std::string& port, const std::filesystem::path& directory) {
  std::ofstream zone(directory / "zone");
  zone << "$ORIGIN ringmux.test.\n$TTL 60\n@ SOA host-0 owner 1 60 60 60 60\n@ NS host-0\n";
  for (int i = 0; i < 100; ++i) zone << fmt::format("host-{0} A 192.0.2.{0}\n", i);
  for (int i = 0; i < 200; ++i) zone << fmt::format("big TXT {:0>250}\n", i);
  std::ofstream(directory / "nsd.conf") << fmt::format(R"(server:
  ip-address: 127.0.0.1@{0}
  username: ""
  zonesdir: "{1}"
  xfrdir: "{1}"
  database: ""
  zonelistfile: "zones"
  xfrdfile: ""
  pidfile: ""
  logfile: "log"
remote-control:
  control-enable: no
zone:
  name: ringmux.test
  zonefile: "zone"
)",
                                                       port, directory.string());
  return {installed("nsd"), "-d", "-c", directory / "nsd.conf"};
}

void check_restart_under_load(real_server& server, const checked_call& call) {
  constexpr std::size_t callers = 8;
  constexpr unsigned enough = 25;
  std::array<std::atomic<unsigned>, callers> in_a_row{};
  std::atomic<std::uint64_t> numbers = 0;
  std::atomic<unsigned> wrong = 0;
  std::atomic<unsigned> unexplained = 0;
  const auto keep_calling = [&](const std::stop_token& stop, std::size_t caller) {
    while (!stop.stop_requested()) {
      const result<bool> right = call(numbers++);
      if (right) {
        ++(*right ? in_a_row.at(caller) : wrong);
        continue;
      }
      const errc kind = right.error().kind();
      if (kind != errc::disconnected && kind != errc::unreachable && kind != errc::timed_out && unexplained++ == 0)
        fmt::print(stderr, "unexplained: {}\n", right.error());
      in_a_row.at(caller) = 0;
      std::this_thread::sleep_for(2ms);
    }
  };
  {
    std::vector<std::jthread> threads;
    threads.reserve(callers);
    for (std::size_t caller = 0; caller < callers; ++caller) threads.emplace_back(keep_calling, caller);
    const auto all_succeed = [&] {
      return std::ranges::all_of(in_a_row, [](unsigned count) { return count >= enough; });
    };
    wait_until("the first replies", all_succeed);
    server.kill();
    wait_until("every caller to fail",
               [&] { return std::ranges::all_of(in_a_row, [](unsigned count) { return count == 0; }); });
    server.start();
    wait_until("the pool to recover", all_succeed);
  }
  CHECK(wrong.load() == 0);
  CHECK(unexplained.load() == 0);
}

void check_load_generator(std::string_view address, const std::string& protocol) {
  const std::string program = built("RINGMUX_LOAD", "ringmux-load, which -Dtools=enabled builds");
  CHECK(run_program({program, std::string(address), "--protocol", protocol, "--warmup", "0", "--duration", "200ms",
                     "--timeout", "60s", "--callers", "32"}) == 0);
}

}  // namespace ringmux::test

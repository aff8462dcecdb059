// A server for tests to kill, pause and starve. Usage: fault_server ADDRESS CORES [no-io-uring | little-locked-memory]
// It prints its address, and after SIGTERM has drained it, how many requests it handled. It echoes all but:
//   driver        its driver, and why
//   connections   how many it has
//   reset         resets all of them
//   slow...       echoed after 20 ms
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ringmux/ringmux.hpp>

#include "support/checked.hpp"

namespace fault_server {

using namespace std::chrono_literals;
using support::checked;

/// Has the system calls from `first` to `last` fail with `error` if their first argument is at least `from`.
void refuse(std::uint32_t first, std::uint32_t last, std::uint32_t from, std::uint32_t error) {
  constexpr std::uint32_t low_half = std::endian::native == std::endian::little ? 0 : 4;
  std::array<sock_filter, 7> rules{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, first, 0, 4),
      BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, last, 3, 0),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args) + low_half),
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, from, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog filter{.len = rules.size(), .filter = rules.data()};
  checked(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl");
  checked(::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), "seccomp");
}

/// As a container's default profile does.
void refuse_io_uring() { refuse(SYS_io_uring_setup, SYS_io_uring_register, 0, EPERM); }

/// The first core's ring fits, and those with higher descriptors do not. Only some kernels count rings against
/// RLIMIT_MEMLOCK, so this gives the error that those would.
void limit_locked_memory() {
  const int lowest_free = ::dup(STDOUT_FILENO);
  checked(::close(lowest_free), "dup");
  refuse(SYS_io_uring_register, SYS_io_uring_register, static_cast<std::uint32_t>(lowest_free) + 3, ENOMEM);
}

/// Connecting a TCP socket to AF_UNSPEC aborts its connection.
void reset_connections() {
  constexpr int most_descriptors = 1024;
  for (int number = STDERR_FILENO + 1; number < most_descriptors; ++number) {
    sockaddr address{};
    socklen_t size = sizeof address;
    if (::getpeername(number, &address, &size) != 0 || address.sa_family != AF_INET) continue;
    address.sa_family = AF_UNSPEC;
    ::connect(number, &address, sizeof address);  // NOLINT(bugprone-unused-return-value): it may have just closed
  }
}

ringmux::task<> serve(std::string_view address) {
  std::atomic<std::size_t> handled = 0;
  std::atomic<const ringmux::server*> self = nullptr;
  const auto handler = [&](ringmux::bytes request) -> ringmux::task<ringmux::bytes> {
    ++handled;
    if (request == "driver") co_return fmt::format("{}: {}", ringmux::driver_name(), ringmux::driver_reason());
    if (request == "connections") co_return std::to_string(self.load()->connections());
    if (request == "reset") reset_connections();
    if (request.view().starts_with("slow")) co_await ringmux::sleep(20ms);
    co_return request;
  };
  ringmux::future<int> told_to_stop = ringmux::wait_for_signal();
  const ringmux::server server = ringmux::serve<ringmux::seq>(address, handler);
  self = &server;
  // The listener starts in the next turn, and may open a descriptor. Tests count those once they have the address.
  co_await ringmux::sleep(1ms);
  fmt::print("{}\n", server.address());
  checked(std::fflush(stdout), "fflush");
  co_await told_to_stop;
  const ringmux::result<> drained = co_await server.drain();
  drained.value();
  fmt::print("{}\n", handled.load());
}

}  // namespace fault_server

int main(int argc, char** argv) try {
  if (argc < 3) throw std::runtime_error("usage: fault_server ADDRESS CORES [no-io-uring | little-locked-memory]");
  const std::string_view hardship = argc > 3 ? argv[3] : "";
  if (hardship == "no-io-uring") fault_server::refuse_io_uring();
  if (hardship == "little-locked-memory") fault_server::limit_locked_memory();
  ringmux::run({.cores = std::stoul(argv[2])}, fault_server::serve(argv[1]));
} catch (const std::exception& cause) {
  fmt::print("{}\n", cause.what());
  return 1;
}

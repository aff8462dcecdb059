// Servers that others wrote, started on loopback for one test.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <ringmux/core/result.hpp>
#include <string>
#include <vector>

namespace ringmux::test {

using command_line = std::vector<std::string>;

/// Ends the whole test program: as skipped, or, where CI=true, as failed.
[[noreturn]] void skip_for_lack_of(std::string_view what);

/// The path of a program that is installed, or else skips.
[[nodiscard]] std::string installed(std::string_view program);

/// The path that Meson gave in this variable, for something that it builds only if it can; or else skips.
[[nodiscard]] std::string built(const char* variable, std::string_view needs);

/// Runs a program to its end, and gives its exit status.
[[nodiscard]] int run_program(const command_line& words);

[[nodiscard]] std::string port_of(std::string_view address);

/// Has a port and an empty directory of its own. The server does not outlive this object, or the thread that started
/// it.
class real_server {
 public:
  using command_maker = std::function<command_line(const std::string& port, const std::filesystem::path& directory)>;

  /// Returns when the server accepts connections.
  explicit real_server(const command_maker& make);
  real_server(const real_server&) = delete;
  real_server& operator=(const real_server&) = delete;
  ~real_server();

  [[nodiscard]] std::string address() const;

  void start();
  void kill();

 private:
  [[nodiscard]] bool accepts() const;
  void release() noexcept;

  int reservation_ = -1;
  std::uint16_t port_ = 0;
  std::filesystem::path directory_;
  command_line command_;
  pid_t group_ = 0;
};

[[nodiscard]] command_line redis_command(const std::string& port, const std::filesystem::path& directory);
[[nodiscard]] command_line memcached_command(const std::string& port, const std::filesystem::path& directory);

/// Serves the zone ringmux.test: host-0 to host-99 are 192.0.2.0 to 192.0.2.99, and `big` has 200 TXT records.
[[nodiscard]] command_line nsd_command(const std::string& port, const std::filesystem::path& directory);

/// Makes one call that depends on `number`, waits for it, and says whether the reply was the right one.
using checked_call = std::function<result<bool>(std::uint64_t number)>;

/// Kills and restarts the server while several threads call. Checks that calls failed meanwhile, only as a lost server
/// explains, that every caller then succeeds again, and that no reply was ever wrong.
void check_restart_under_load(real_server& server, const checked_call& call);

/// Runs ringmux-load briefly, and checks that it finds every reply right.
void check_load_generator(std::string_view address, const std::string& protocol);

}  // namespace ringmux::test

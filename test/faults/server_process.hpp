// Runs fault_server, which is beside this program.
#pragma once

#include <csignal>
#include <filesystem>
#include <string>

#include "support/child_process.hpp"

namespace support {

/// Listens by the time it is made, unless it has failed.
class server_process : public child_process {
 public:
  struct settings {
    std::string address = "127.0.0.1:0";
    int cores = 1;
    std::string hardship{};
    std::string driver{};  // this process's, if empty
  };

  server_process() : server_process(settings{}) {}
  explicit server_process(const settings& wanted) : child_process(command_for(wanted), capture::out) {}

  /// Or why it could not start.
  [[nodiscard]] const std::string& address() const noexcept { return first_line_; }

 private:
  static command_line command_for(const settings& wanted) {
    command_line words{std::filesystem::read_symlink("/proc/self/exe").replace_filename("fault_server"), wanted.address,
                       std::to_string(wanted.cores), wanted.hardship};
    if (!wanted.driver.empty()) words.insert(words.begin(), {"env", "RINGMUX_DRIVER=" + wanted.driver});
    return words;
  }

  std::string first_line_ = read_line();
};

}  // namespace support

// Running fault_server, and looking at a process from outside.
#pragma once

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

/// A figure of /proc/PID/status, such as "VmRSS".
inline std::size_t kibibytes_of(pid_t process, std::string_view field) {
  std::ifstream status(fmt::format("/proc/{}/status", process));
  for (std::string line; std::getline(status, line);)
    if (line.starts_with(field)) return std::stoul(line.substr(field.size() + 1));
  throw std::runtime_error(fmt::format("process {} has no {}", process, field));
}

inline std::size_t descriptors_of(pid_t process) {
  const std::filesystem::directory_iterator entries(fmt::format("/proc/{}/fd", process));
  return static_cast<std::size_t>(std::distance(begin(entries), end(entries)));
}

/// Listens by the time it is made, unless it has failed. It is killed when it is dropped.
class server_process {
 public:
  struct settings {
    std::string address = "127.0.0.1:0";
    int cores = 1;
    std::string hardship{};
    std::string driver{};  // this process's, if empty
  };

  server_process() : server_process(settings{}) {}

  explicit server_process(const settings& wanted) {
    std::vector<std::string> words{"env"};
    if (!wanted.driver.empty()) words.push_back("RINGMUX_DRIVER=" + wanted.driver);
    words.insert(words.end(), {std::filesystem::read_symlink("/proc/self/exe").replace_filename("fault_server"),
                               wanted.address, std::to_string(wanted.cores), wanted.hardship});
    std::vector<char*> arguments;
    arguments.reserve(words.size() + 1);
    for (std::string& word : words) arguments.push_back(word.data());
    arguments.push_back(nullptr);

    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "pipe2");
    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    const int error = ::posix_spawnp(&id_, "env", &actions, nullptr, arguments.data(), environ);
    ::posix_spawn_file_actions_destroy(&actions);
    ::close(ends[1]);
    output_ = ends[0];
    if (error != 0) throw std::system_error(error, std::generic_category(), "posix_spawnp");
    first_line_ = read_line();
  }

  server_process(const server_process&) = delete;
  server_process& operator=(const server_process&) = delete;

  ~server_process() {
    if (id_ != 0) {
      signal(SIGKILL);
      (void)wait();
    }
    ::close(output_);
  }

  [[nodiscard]] pid_t id() const noexcept { return id_; }

  /// Or why it could not start.
  [[nodiscard]] const std::string& address() const noexcept { return first_line_; }

  void signal(int number) const noexcept {
    if (id_ != 0) ::kill(id_, number);
  }

  /// Returns once it has stopped. SIGCONT ends the pause.
  void pause() const noexcept {
    signal(SIGSTOP);
    siginfo_t change{};
    ::waitid(P_PID, static_cast<id_t>(id_), &change, WSTOPPED | WEXITED | WNOWAIT);
  }

  [[nodiscard]] std::string read_line() const {
    std::string line;
    for (char c = 0; ::read(output_, &c, 1) == 1 && c != '\n';) line += c;
    return line;
  }

  /// Its exit status, or -1 if a signal ended it.
  [[nodiscard]] int wait() noexcept {
    int status = 0;
    ::waitpid(std::exchange(id_, 0), &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

 private:
  pid_t id_ = 0;
  int output_ = -1;
  std::string first_line_;
};

// Runs a program and collects what it prints.
#pragma once

#include <sys/types.h>

#include <cstdio>
#include <memory>
#include <string>
#include <vector>

namespace ringmux::load {

struct ended_process {
  /// 128 plus the signal's number, if one ended it.
  int status = 0;
  std::string out;
  std::string err;
};

/// Killed on destruction if it still runs, so that a failed test leaves nothing behind.
class child_process {
 public:
  /// The first word is the program's path. Throws `std::system_error` if it does not start.
  explicit child_process(std::vector<std::string> words);
  child_process(const child_process&) = delete;
  child_process& operator=(const child_process&) = delete;
  ~child_process();

  /// Waits for the next line on its stdout, and returns it without its end.
  [[nodiscard]] std::string read_line();

  [[nodiscard]] pid_t id() const noexcept { return id_; }

  void send_signal(int number) const;

  /// Waits for it to end. `out` lacks the lines that were read before.
  [[nodiscard]] ended_process wait();

 private:
  struct closer {
    void operator()(std::FILE* stream) const noexcept { std::fclose(stream); }
  };
  using file = std::unique_ptr<std::FILE, closer>;

  file out_;
  file err_;
  pid_t id_ = 0;
};

}  // namespace ringmux::load

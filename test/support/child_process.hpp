// Runs a program and collects what it prints.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

namespace support {

/// The first word is the program.
using command_line = std::vector<std::string>;

struct ended_process {
  /// 128 plus the signal's number, if one ended it; 127 if it did not start.
  int status = 0;
  std::string out;
  std::string err;
};

/// So that a failed test leaves nothing behind, it does not outlive this object or the thread that started it.
class child_process {
 public:
  /// What is not captured goes where the test's own output does.
  enum class capture : std::uint8_t { nothing, out, out_and_err };

  explicit child_process(command_line words, capture streams = capture::out_and_err);
  child_process(const child_process&) = delete;
  child_process& operator=(const child_process&) = delete;

  /// Also kills what it has forked.
  ~child_process();

  [[nodiscard]] pid_t id() const noexcept { return id_; }
  [[nodiscard]] bool has_ended() const;

  void signal(int number) const noexcept;

  /// Returns once it has stopped. SIGCONT ends the pause.
  void pause() const;

  /// Waits for the next line on its stdout, and returns it without its end.
  [[nodiscard]] std::string read_line() const;

  /// Waits for it to end. `out` lacks the lines that were read before.
  [[nodiscard]] ended_process wait();

 private:
  struct closer {
    void operator()(std::FILE* stream) const noexcept { std::fclose(stream); }
  };
  using file = std::unique_ptr<std::FILE, closer>;

  static file opened(std::FILE* stream, const char* call);

  file out_;
  file err_;
  pid_t id_ = 0;
};

/// Runs a program to its end, capturing nothing, and gives its status.
[[nodiscard]] int run_program(const command_line& words);

}  // namespace support

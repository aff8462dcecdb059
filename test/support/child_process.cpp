#include "child_process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <utility>

#include "checked.hpp"

namespace support {
namespace {

std::string read_until(int end, std::FILE* stream) {
  std::string text;
  if (stream == nullptr) return text;
  for (int next = std::getc(stream); next != EOF && next != end; next = std::getc(stream))
    text += static_cast<char>(next);
  return text;
}

/// Leaves the process to be reaped. False if WNOHANG is among the `changes` and none has come.
bool await_change(pid_t process, int changes) {
  siginfo_t change{};
  checked(::waitid(P_PID, static_cast<id_t>(process), &change, changes | WNOWAIT), "waitid");
  return change.si_pid != 0;
}

}  // namespace

child_process::file child_process::opened(std::FILE* stream, const char* call) {
  checked(stream != nullptr ? 0 : -1, call);
  return file(stream);
}

child_process::child_process(command_line words, capture streams) {
  file childs_end;
  if (streams != capture::nothing) {
    std::array<int, 2> ends{};
    checked(::pipe2(ends.data(), O_CLOEXEC), "pipe2");
    out_ = opened(::fdopen(ends[0], "r"), "fdopen");
    childs_end = opened(::fdopen(ends[1], "w"), "fdopen");
  }
  // With a second pipe, the child could block on it while this process waits on the first.
  if (streams == capture::out_and_err) err_ = opened(std::tmpfile(), "tmpfile");

  const int out = childs_end ? ::fileno(childs_end.get()) : STDOUT_FILENO;
  const int err = err_ ? ::fileno(err_.get()) : STDERR_FILENO;
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();

  id_ = checked(::fork(), "fork");
  // On both sides, so that the group is there whichever runs first.
  ::setpgid(id_, id_);
  if (id_ != 0) return;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::dup2(out, STDOUT_FILENO);
  ::dup2(err, STDERR_FILENO);
  ::execvp(words.front().c_str(), arguments.data());
  ::_exit(127);
}

child_process::~child_process() {
  if (id_ == 0) return;
  ::kill(-id_, SIGKILL);
  ::waitpid(id_, nullptr, 0);
}

bool child_process::has_ended() const { return id_ == 0 || await_change(id_, WEXITED | WNOHANG); }

void child_process::signal(int number) const noexcept {
  if (id_ != 0) ::kill(id_, number);
}

void child_process::pause() const {
  signal(SIGSTOP);
  await_change(id_, WSTOPPED | WEXITED);
}

std::string child_process::read_line() const { return read_until('\n', out_.get()); }

ended_process child_process::wait() {
  std::string out = read_until(EOF, out_.get());
  int status = 0;
  checked(::waitpid(std::exchange(id_, 0), &status, 0), "waitpid");
  if (err_) checked(std::fseek(err_.get(), 0, SEEK_SET), "fseek");
  return {.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          .out = std::move(out),
          .err = read_until(EOF, err_.get())};
}

int run_program(const command_line& words) {
  return child_process(words, child_process::capture::nothing).wait().status;
}

}  // namespace support

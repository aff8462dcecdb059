#include "child_process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <utility>

namespace ringmux::load {
namespace {

std::string read_until(int end, std::FILE* stream) {
  std::string text;
  for (int next = std::getc(stream); next != EOF && next != end; next = std::getc(stream)) {
    text += static_cast<char>(next);
  }
  return text;
}

}  // namespace

// stderr goes to a file: with a second pipe, the child could block on it while this process waits on the first.
child_process::child_process(std::vector<std::string> words) : err_{std::tmpfile()} {
  std::array<int, 2> ends{};
  if (!err_ || pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error{errno, std::generic_category()};
  out_.reset(fdopen(ends[0], "r"));

  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_adddup2(&streams, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&streams, fileno(err_.get()), STDERR_FILENO);
  const int failure = posix_spawn(&id_, words.front().c_str(), &streams, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&streams);
  close(ends[1]);
  if (failure != 0) throw std::system_error{failure, std::generic_category(), words.front()};
}

child_process::~child_process() {
  if (id_ == 0) return;
  send_signal(SIGKILL);
  waitpid(id_, nullptr, 0);
}

std::string child_process::read_line() { return read_until('\n', out_.get()); }

void child_process::send_signal(int number) const {
  if (id_ != 0) kill(id_, number);
}

ended_process child_process::wait() {
  std::string out = read_until(EOF, out_.get());
  int status = 0;
  if (waitpid(std::exchange(id_, 0), &status, 0) < 0 || std::fseek(err_.get(), 0, SEEK_SET) != 0) {
    throw std::system_error{errno, std::generic_category()};
  }
  return {.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          .out = std::move(out),
          .err = read_until(EOF, err_.get())};
}

}  // namespace ringmux::load

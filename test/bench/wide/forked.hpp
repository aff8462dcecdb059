// Runs a function in a process of its own.
#pragma once

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <stdexcept>
#include <type_traits>

namespace wide {

/// Starts at once. This process must have only one thread.
template <class T>
class forked {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  template <class Function>
  explicit forked(const Function& function) {
    std::fflush(stdout);
    if (::pipe(ends_.data()) != 0) throw std::runtime_error("cannot make a pipe");
    child_ = ::fork();
    if (child_ < 0) throw std::runtime_error("cannot fork");
    if (child_ == 0) ::_exit(give(function) ? 0 : 1);
    ::close(ends_[1]);
  }
  forked(const forked&) = delete;
  forked& operator=(const forked&) = delete;
  ~forked() { ::close(ends_[0]); }

  /// Waits for what the function returns. Throws if it did not end well.
  T get() {
    T value{};
    int status = 0;
    if (::read(ends_[0], &value, sizeof value) != sizeof value || ::waitpid(child_, &status, 0) < 0 || status != 0)
      throw std::runtime_error("a measurement failed");
    return value;
  }

 private:
  template <class Function>
  bool give(const Function& function) noexcept try {
    const T value = function();
    return ::write(ends_[1], &value, sizeof value) == sizeof value;
  } catch (const std::exception& cause) {
    fmt::print(stderr, "{}\n", cause.what());
    return false;
  }

  std::array<int, 2> ends_{};
  pid_t child_ = 0;
};

}  // namespace wide

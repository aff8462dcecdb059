// Running a test on many seeds, and saying how to replay the one that fails.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <optional>
#include <ringmux/core/text.hpp>
#include <ringmux/testing/simulation.hpp>

// There if a sanitizer is linked in. Those end the process without a signal.
extern "C" [[gnu::weak]] void __sanitizer_set_death_callback(void (*)());  // NOLINT(readability-identifier-naming)

namespace ringmux::testing {
namespace {

std::optional<std::uint64_t> number_in(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr) return std::nullopt;
  const std::string_view digits = value;
  std::uint64_t number = 0;
  const auto [end, status] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (status != std::errc() || end != digits.data() + digits.size())
    throw setup_error(fmt::format("{} is \"{}\", but must be a whole number", variable, printable(digits)));
  return number;
}

std::string quoted_for_shell(std::string_view word) {
  const auto plain = [](unsigned char c) { return std::isalnum(c) != 0 || std::strchr("_-./=,:", c) != nullptr; };
  if (!word.empty() && std::ranges::all_of(word, plain)) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
  return quoted + "'";
}

std::string own_command() {
  std::ifstream words("/proc/self/cmdline");
  std::string command;
  for (std::string word; std::getline(words, word, '\0');) command += fmt::format(" {}", quoted_for_shell(word));
  return command;
}

/// Made ahead, since a signal handler can only write it.
constinit thread_local std::string_view replay_advice;

void print_replay_advice() noexcept {
  const std::string_view advice = std::exchange(replay_advice, {});
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, advice.data(), advice.size());
}

/// While it lives, a crash prints the advice and then goes on to whatever would have handled it. So does SIGTERM, with
/// which test runners end a test that hangs.
class crash_watch {
 public:
  crash_watch() noexcept {
    struct sigaction action{};
    action.sa_handler = on_signal;
    action.sa_flags = SA_ONSTACK;
    for (std::size_t i = 0; i < signals.size(); ++i) ::sigaction(signals[i], &action, &outer_actions[i]);
    if (__sanitizer_set_death_callback != nullptr) __sanitizer_set_death_callback(print_replay_advice);
  }
  crash_watch(const crash_watch&) = delete;
  crash_watch& operator=(const crash_watch&) = delete;
  ~crash_watch() {
    replay_advice = {};
    restore();
  }

 private:
  static void restore() noexcept {
    for (std::size_t i = 0; i < signals.size(); ++i) ::sigaction(signals[i], &outer_actions[i], nullptr);
  }

  static void on_signal(int number) noexcept {
    print_replay_advice();
    restore();
    // The others come again when the instruction is tried again, with the address that the next handler needs.
    if (number == SIGABRT || number == SIGTERM) (void)std::raise(number);
  }

  static constexpr std::array signals{SIGABRT, SIGTERM, SIGSEGV, SIGBUS, SIGILL, SIGFPE};
  static inline std::array<struct sigaction, signals.size()> outer_actions{};
};

}  // namespace

void for_each_seed(std::uint64_t count, const std::function<void(std::uint64_t seed)>& test) {
  const std::optional<std::uint64_t> first = number_in("RINGMUX_SEED");
  count = number_in("RINGMUX_SEEDS").value_or(first ? 1 : count);
  const std::string command = own_command();
  std::string advice;
  const crash_watch watch;
  for (std::uint64_t done = 0; done < count; ++done) {
    const std::uint64_t seed = first.value_or(1) + done;
    replay_advice = {};
    advice =
        fmt::format("ringmux: seed {0} failed. To replay it: RINGMUX_SEED={0} RINGMUX_TRACE=1{1}\n", seed, command);
    replay_advice = advice;
    try {
      test(seed);
    } catch (...) {
      print_replay_advice();
      throw;
    }
  }
}

}  // namespace ringmux::testing

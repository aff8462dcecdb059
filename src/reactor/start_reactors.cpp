#include "reactor/start_reactors.hpp"

#include <cstdlib>
#include <ringmux/core/text.hpp>
#include <system_error>

#include "reactor/kernel_driver.hpp"
#include "reactor/kernel_host.hpp"
#include "reactor/simulator.hpp"

namespace ringmux::detail {
namespace {

struct decision {
  driver_choice choice;
  std::string reason;
};

decision decide(driver_choice option) {
  if (option != driver_choice::automatic) return {option, "the runtime's options ask for it"};
  const char* variable = std::getenv("RINGMUX_DRIVER");
  const std::string_view named = variable != nullptr ? variable : "";
  if (named.empty() || named == "auto") return {driver_choice::automatic, "the kernel allows it"};
  if (named != "io_uring" && named != "epoll")
    throw setup_error(fmt::format("RINGMUX_DRIVER is \"{}\", but must be auto, io_uring or epoll", printable(named)));
  return {named == "epoll" ? driver_choice::epoll : driver_choice::io_uring, "RINGMUX_DRIVER asks for it"};
}

std::string explain(const std::system_error& refusal) {
  std::string_view likely_cause;
  switch (refusal.code().value()) {
    case EPERM:
    case EACCES:
      likely_cause = "; a seccomp profile, a security module or kernel.io_uring_disabled forbids it";
      break;
    case ENOSYS:
    case EINVAL:
      likely_cause = "; it takes Linux 6.1 or later, and a sandbox that passes it on";
      break;
    case ENOMEM:
      likely_cause = "; the limit on locked memory (ulimit -l) may be too low";
      break;
    default:
      break;
  }
  return fmt::format("io_uring was refused ({}){}", refusal.what(), likely_cause);
}

}  // namespace

std::shared_ptr<reactor_set> start_reactors(const runtime_options& options, std::size_t first) {
  constexpr std::size_t most_cores = 4096;
  if (options.cores > most_cores)
    throw setup_error(fmt::format("a runtime cannot have {} cores: the most is {}", options.cores, most_cores));
  if (options.spin.count() < 0) throw setup_error("a runtime's spin must not be negative");
  const auto start_on = [&](std::unique_ptr<host> world, const std::string& reason) {
    auto reactors = std::make_shared<reactor_set>(std::move(world), options, reason);
    reactors->start(first);
    return reactors;
  };
  if (simulator* simulation = simulator::of_this_thread())
    return start_on(simulation->make_host(), "the thread that started the runtime has a simulation");

  decision wanted = decide(options.driver);
  try {
    if (wanted.choice != driver_choice::epoll)
      return start_on(std::make_unique<kernel_host>(make_uring_driver), wanted.reason);
  } catch (const std::system_error& refusal) {
    // It may have been the last core's ring that did not fit, so all of them start again.
    if (wanted.choice == driver_choice::io_uring)
      throw setup_error(fmt::format("cannot start a reactor: {}. Nothing else was tried, because {}", explain(refusal),
                                    wanted.reason));
    wanted.reason = explain(refusal);
  }
  try {
    return start_on(std::make_unique<kernel_host>(make_epoll_driver), wanted.reason);
  } catch (const std::system_error& refusal) {
    throw setup_error(
        fmt::format("cannot start a reactor on epoll ({}): ask for fewer cores, or allow more descriptors (ulimit -n)",
                    refusal.what()));
  }
}

}  // namespace ringmux::detail

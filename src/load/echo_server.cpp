#include "echo_server.hpp"

#include <csignal>

#include "output.hpp"

namespace ringmux::load {

server_options echo_options() {
  server_options options;
  options.max_frame_size = largest_size + header_size;
  return options;
}

void serve_until_interrupted(const serve_settings& settings) {
  // The runtime's threads inherit the mask, which leaves these signals to sigwait and lets the destructors run.
  sigset_t interrupts;
  sigemptyset(&interrupts);
  sigaddset(&interrupts, SIGINT);
  sigaddset(&interrupts, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &interrupts, nullptr);

  runtime cores{{.cores = settings.cores}};
  const auto listening = serve<seq>(cores, settings.address, echo{}, echo_options());
  print_result(printable(listening.address()) + '\n');

  int received = 0;
  sigwait(&interrupts, &received);
}

}  // namespace ringmux::load

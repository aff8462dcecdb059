#include "echo_server.hpp"

#include "bad_server.hpp"
#include "output.hpp"

namespace ringmux::load {
namespace {

constexpr std::chrono::seconds drain_time{10};

task<> serve_and_drain(const serve_settings& settings) {
  server_options options = echo_options();
  if (settings.tls_certificate)
    options.tls = tls::server({.certificate = *settings.tls_certificate, .key = settings.tls_key});
  const server listening = settings.length || settings.faults.any() ? serve_badly(settings, options)
                                                                    : serve<seq>(settings.address, echo{}, options);
  // Whoever reads the address may send a signal at once.
  future<int> interrupted = wait_for_signal();
  print_result(printable(listening.address()) + '\n');
  co_await interrupted;
  const result<> drained = co_await listening.drain(drain_time);
  if (!drained) complain(drained.error().message());
}

}  // namespace

server_options echo_options() {
  server_options options;
  options.max_frame_size = largest_size + header_size;
  return options;
}

void serve_until_interrupted(const serve_settings& settings) {
  run({.cores = settings.cores, .driver = settings.driver, .spin = settings.spin}, serve_and_drain(settings));
}

}  // namespace ringmux::load

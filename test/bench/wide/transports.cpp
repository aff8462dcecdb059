// What lies under a call: the driver, the kind of socket, TLS, and how many connections and endpoints there are.
#include <unistd.h>

#include "series.hpp"
#include "workload.hpp"

#ifdef WIDE_HAS_TLS
#include "net/certificates.hpp"
#endif

namespace wide {
namespace {

cost over_tcp(rig& on, load shape) { return time_pool(on, echo_server(on.server), shape); }

cost over_unix_socket(rig& on, load shape) {
  return time_pool(on, echo_server(on.server, fmt::format("unix:@ringmux-wide-{}", ::getpid())), shape);
}

#ifdef WIDE_HAS_TLS
cost over_tls(rig& on, load shape) {
  const support::certificates files;
  const auto identity = ringmux::tls::server({.certificate = files.pem("server"), .key = files.key("server")});
  return time_pool(on, echo_server(on.server, any_port, {.tls = identity}), shape,
                   {.tls = ringmux::tls::client({.roots = files.pem("root")})});
}
#endif

cost many_connections(rig& on, std::size_t count) {
  const ringmux::server server = echo_server(on.server);
  std::vector<ringmux::channel<seq>> links;
  while (links.size() < count) links.emplace_back(on.client, server.address());
  const bodies sent(load().size);
  const auto call = [&](std::size_t number) { return links[number % count].call(sent[number]); };
  return time_callers(on, count, call, is_echo_of(sent));
}

/// Each endpoint has 70 callers, so that the batches stay the same. Idempotent calls arm a hedge that never fires.
cost many_endpoints(rig& on, std::size_t count, ringmux::call_options (*options_of)(std::string_view key)) {
  std::vector<ringmux::server> servers;
  std::vector<std::string> addresses;
  while (servers.size() < count) addresses.push_back(servers.emplace_back(echo_server(on.server)).address());
  std::vector<std::string> keys(4096);
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = fmt::format("user:{}", i);
  const ringmux::pool<seq> pool(on.client, addresses, {.retries = {.hedge_after = 1s}});
  const bodies sent(load().size);
  const auto call = [&](std::size_t number) { return pool.call(sent[number], options_of(keys[number % keys.size()])); };
  return time_callers(on, load().callers * count, call, is_echo_of(sent));
}

ringmux::call_options plain_call(std::string_view /*key*/) { return {}; }
ringmux::call_options keyed_call(std::string_view key) { return {.key = key}; }
ringmux::call_options hedged_call(std::string_view /*key*/) { return {.idempotent = true}; }

}  // namespace

std::vector<series> transport_series() {
  const ringmux::runtime_options epoll{.driver = ringmux::driver_choice::epoll};
  const axis endpoints{"endpoints", {3, 30, 300}};
  return {
      {"epoll/size", sizes(), [](rig& on, std::size_t n) { return over_tcp(on, of_size(n)); }, epoll},
      {"epoll/crowd", crowds(), [](rig& on, std::size_t n) { return over_tcp(on, {n}); }, epoll},
      {"unix/size", sizes(), [](rig& on, std::size_t n) { return over_unix_socket(on, of_size(n)); }},
#ifdef WIDE_HAS_TLS
      {"tls/size", sizes(), [](rig& on, std::size_t n) { return over_tls(on, of_size(n)); }},
      {"tls/crowd", crowds(), [](rig& on, std::size_t n) { return over_tls(on, {n}); }},
#endif
      {"connections", {"channels", {3, 70, 1'500}}, many_connections},
      {"endpoints/plain", endpoints, [](rig& on, std::size_t n) { return many_endpoints(on, n, plain_call); }},
      {"endpoints/keyed", endpoints, [](rig& on, std::size_t n) { return many_endpoints(on, n, keyed_call); }},
      {"endpoints/hedged", endpoints, [](rig& on, std::size_t n) { return many_endpoints(on, n, hedged_call); }},
  };
}

}  // namespace wide

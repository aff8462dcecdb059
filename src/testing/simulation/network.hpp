// The simulated network: names, listening ports, connecting, and faults.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "net/address.hpp"
#include "reactor/driver.hpp"
#include "testing/simulation/socket.hpp"

namespace ringmux::detail::simulated {

struct listening_port {
  socket_address address;
  std::deque<socket_ptr> backlog{};
  observer* watcher = nullptr;
};

class network {
 public:
  network(timeline& time, const testing::network_conditions& usual);

  [[nodiscard]] timeline& time() const noexcept { return time_; }

  void set_name(std::string_view name, std::vector<socket_address> hosts);
  [[nodiscard]] result<std::vector<socket_address>> resolve(const std::string& name, std::uint16_t port);

  /// Throws `std::system_error`.
  [[nodiscard]] listening_socket listen(socket_address where);
  [[nodiscard]] listening_port& port(socket_handle listening) { return ports_.at(listening); }

  /// Moves the oldest connection of a port's backlog to a handle of its own, which `claim` ends.
  [[nodiscard]] socket_handle accept(listening_port& from);
  [[nodiscard]] socket_ptr claim(socket_handle accepted) { return std::move(accepted_.extract(accepted).mapped()); }

  /// Takes either kind of handle.
  void close(socket_handle unwanted);

  [[nodiscard]] socket_ptr connect(const socket_address& where);

  void set_conditions(const address& server, const testing::network_conditions& conditions);
  void inject(const address& server, fault what, duration length);
  void heal();

 private:
  struct name_entry {
    std::vector<socket_address> hosts;
    time_point fails_until;
  };

  [[nodiscard]] std::vector<socket_address> addresses_of(const std::string& name, std::uint16_t port);
  [[nodiscard]] std::vector<route*> routes_to(const address& server);
  [[nodiscard]] route& route_to(const socket_address& where);
  [[nodiscard]] listening_port* listener_at(const socket_address& where);
  [[nodiscard]] std::uint16_t next_port() noexcept;
  void knock(const std::shared_ptr<socket_pair>& pair, duration retry_in);
  void review();

  timeline& time_;
  testing::network_conditions usual_;
  std::map<std::string, name_entry> names_;
  std::map<std::string, route> routes_;
  std::map<socket_handle, listening_port> ports_;
  std::map<socket_handle, socket_ptr> accepted_;
  list<socket_pair> pairs_;
  std::uint64_t pairs_made_ = 0;
  int handles_made_ = 0;
  std::uint32_t ports_given_ = 0;
};

}  // namespace ringmux::detail::simulated

// The driver of a simulated core.
#pragma once

#include <ringmux/core/list.hpp>

#include "reactor/driver.hpp"
#include "testing/simulation/network.hpp"

namespace ringmux::detail::simulated {

/// Takes every liberty that the driver interface allows, by chance, so that code which is right on it is right on the
/// others. It never waits: the simulation steps the core when `has_news`.
class simulated_driver final : public driver {
 public:
  explicit simulated_driver(network& net) noexcept : net_(net) {}

  [[nodiscard]] bool has_news() const noexcept { return !changed_.empty(); }

  [[nodiscard]] std::string_view name() const noexcept override { return "simulation"; }
  [[nodiscard]] time_point now() noexcept override { return net_.time().now(); }
  [[nodiscard]] std::uint64_t random() noexcept override { return net_.time().random(); }

  [[nodiscard]] stream_ptr connect(const socket_address& address, stream_listener& listener) override;
  [[nodiscard]] stream_ptr adopt(socket_handle accepted) override;
  [[nodiscard]] acceptor_ptr adopt(socket_handle listening, accept_listener& listener) override;
  [[nodiscard]] std::size_t sockets() const noexcept override { return sockets_; }

  void submit() noexcept override {}
  bool poll() noexcept override;
  void wait(time_point /*until*/) noexcept override {}
  void wake() noexcept override {}

 private:
  class handle;
  class socket_stream;
  class socket_acceptor;

  network& net_;
  list<handle> changed_;
  std::size_t sockets_ = 0;
};

}  // namespace ringmux::detail::simulated

// A connection on io_uring.
#pragma once

#include "reactor/kernel_socket.hpp"
#include "reactor/uring/context.hpp"

namespace ringmux::detail::uring {

/// While little arrives at a time, one multishot receive into small buffers serves it at the least cost per message.
/// Once much does, it receives one large buffer at a time, which also bounds its share of each turn.
class socket_stream final : public kernel_stream, completion_target, starved_receiver {
 public:
  socket_stream(context& shared, descriptor socket) noexcept;
  socket_stream(const socket_stream&) = delete;
  socket_stream& operator=(const socket_stream&) = delete;
  ~socket_stream() { --shared_.sockets; }

  void connect(const socket_address& address);
  void set_receiving(bool wanted) noexcept override;
  void send(send_batch batch) noexcept override;

 private:
  enum class receive_kind : std::uint8_t { none, small_multishot, large, landing };

  void close() noexcept override;
  void on_completion(const completion& done) noexcept override;
  void on_buffers_back() noexcept override { start_receive(); }

  void start_receive() noexcept;
  void stop_multishot() noexcept;
  void on_receive(const completion& done) noexcept;
  void deliver(const bytes& buffer, const char* start, std::size_t size) noexcept;
  void start_send() noexcept;
  void on_send(int result) noexcept;
  void free_if_finished() noexcept;

  context& shared_;
  std::unique_ptr<socket_address> connecting_to_;

  receive_kind receiving_ = receive_kind::none;
  bool wants_input_ = false;
  bool input_ended_ = false;
  bool stopping_multishot_ = false;
  bool more_waiting_ = false;
  std::uint8_t large_receives_left_ = 0;
  bytes landing_buffer_;
  const char* landing_start_ = nullptr;

  bool sending_ = false;
  send_batch batch_;
  msghdr message_{};

  bool closed_ = false;
  bool in_completion_ = false;
};

}  // namespace ringmux::detail::uring

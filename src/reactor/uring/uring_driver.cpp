// The io_uring driver: it ties the ring, the buffers and the sockets to the driver interface.
#include <poll.h>

#include <algorithm>

#include "reactor/kernel_driver.hpp"
#include "reactor/uring/socket_stream.hpp"

namespace ringmux::detail {
namespace uring {
namespace {

class socket_acceptor final : public acceptor, completion_target {
 public:
  socket_acceptor(context& shared, descriptor socket, accept_listener& listener) noexcept
      : shared_(shared), socket_(std::move(socket)), listener_(&listener) {
    ++shared_.sockets;
  }
  socket_acceptor(const socket_acceptor&) = delete;
  socket_acceptor& operator=(const socket_acceptor&) = delete;
  ~socket_acceptor() { --shared_.sockets; }

  void accept() noexcept override {
    if (std::exchange(accepting_, true)) return;
    shared_.requests.start(*this, operation::accept, [this](io_uring_sqe* request) {
      io_uring_prep_accept(request, socket_.get(), nullptr, nullptr, SOCK_CLOEXEC);
    });
  }

 private:
  void close() noexcept override {
    listener_ = nullptr;
    stop_listening(socket_);
    if (!accepting_) return std::default_delete<socket_acceptor>()(this);
    // An abstract Unix name is free only once the last reference to its socket has gone.
    shared_.requests.cancel(*this, operation::accept);
    shared_.requests.submit_and_finish();
    socket_.reset();
  }

  void on_completion(const completion& done) noexcept override {
    accepting_ = false;
    if (listener_ == nullptr) {
      const descriptor unwanted(done.result);
      std::default_delete<socket_acceptor>()(this);
    } else if (done.result >= 0) {
      listener_->on_accepted(socket_handle{done.result});
    } else {
      listener_->on_accept_failed(-done.result);
    }
  }

  context& shared_;
  descriptor socket_;
  accept_listener* listener_;
  bool accepting_ = false;
};

class uring_driver final : public kernel_driver, completion_target {
 public:
  uring_driver() { watch_for_wakes(); }

  [[nodiscard]] std::string_view name() const noexcept override { return "io_uring"; }

  [[nodiscard]] stream_ptr connect(const socket_address& address, stream_listener& listener) override {
    auto made = std::make_unique<socket_stream>(shared_, open_socket(address));
    made->set_listener(listener);
    made->connect(address);
    return stream_ptr(made.release());
  }

  [[nodiscard]] stream_ptr adopt(socket_handle accepted) override {
    descriptor socket(static_cast<int>(accepted));
    return stream_ptr(std::make_unique<socket_stream>(shared_, std::move(socket)).release());
  }

  [[nodiscard]] acceptor_ptr adopt(socket_handle listening, accept_listener& listener) override {
    descriptor socket(static_cast<int>(listening));
    return acceptor_ptr(std::make_unique<socket_acceptor>(shared_, std::move(socket), listener).release());
  }

  [[nodiscard]] std::size_t sockets() const noexcept override { return shared_.sockets; }

  void submit() noexcept override { shared_.requests.submit(); }

  bool poll() noexcept override {
    const bool delivered = shared_.requests.poll();
    const bool starved = shared_.small_buffers.has_starved() || shared_.large_buffers.has_starved();
    if (starved) {
      shared_.small_buffers.feed_starved();
      shared_.large_buffers.feed_starved();
    }
    return delivered || starved;
  }

  void wait(time_point until) noexcept override {
    shared_.requests.wait(until == never ? forever : std::max<duration>(until - now(), {}));
  }

 private:
  void watch_for_wakes() noexcept {
    shared_.requests.start(*this, operation::wake, [this](io_uring_sqe* request) {
      io_uring_prep_poll_multishot(request, wake_descriptor(), POLLIN);
    });
  }

  void on_completion(const completion& done) noexcept override {
    if (!done.more()) watch_for_wakes();
  }

  context shared_;
};

}  // namespace
}  // namespace uring

std::unique_ptr<driver> make_uring_driver() { return std::make_unique<uring::uring_driver>(); }

}  // namespace ringmux::detail

// The io_uring driver: it ties the ring, the buffers and the sockets to the driver interface.
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>

#include <algorithm>
#include <optional>

#include "reactor/kernel_driver.hpp"
#include "reactor/uring/socket_stream.hpp"

namespace ringmux::detail {
namespace uring {
namespace {

/// The ring waits on an epoll instance, which does not keep the socket open. A request on the socket itself would, and
/// the kernel ends a dead process's requests only some time after it has gone: a restart would find its port in use.
class socket_acceptor final : public acceptor, completion_target {
 public:
  socket_acceptor(context& shared, descriptor socket, accept_listener& listener) noexcept
      : shared_(shared), socket_(std::move(socket)), listener_(&listener) {
    ::fcntl(socket_.get(), F_SETFL, O_NONBLOCK);
    ++shared_.sockets;
  }
  socket_acceptor(const socket_acceptor&) = delete;
  socket_acceptor& operator=(const socket_acceptor&) = delete;
  ~socket_acceptor() { --shared_.sockets; }

  void accept() noexcept override {
    // Not in the constructor, so that a lack of descriptors is one more failure that the listener waits out.
    if (const int error = readiness_ ? 0 : watch()) return listener_->on_accept_failed(error);
    if (std::exchange(accepting_, true)) return;
    shared_.requests.start(*this, operation::accept, [this](io_uring_sqe* request) {
      io_uring_prep_poll_add(request, readiness_->get(), POLLIN);
    });
  }

 private:
  /// Returns an errno value, or 0.
  int watch() noexcept {
    descriptor made(::epoll_create1(EPOLL_CLOEXEC));
    epoll_event wanted{.events = EPOLLIN, .data = {}};
    if (made.get() < 0 || ::epoll_ctl(made.get(), EPOLL_CTL_ADD, socket_.get(), &wanted) != 0) return errno;
    readiness_.emplace(std::move(made));
    return 0;
  }

  void close() noexcept override {
    listener_ = nullptr;
    stop_listening(socket_);
    socket_.reset();
    if (!accepting_) return std::default_delete<socket_acceptor>()(this);
    shared_.requests.cancel(*this, operation::accept);
  }

  void on_completion(const completion& done) noexcept override {
    accepting_ = false;
    if (listener_ == nullptr) return std::default_delete<socket_acceptor>()(this);
    if (done.result < 0) return listener_->on_accept_failed(-done.result);
    const int accepted = ::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC);
    if (accepted >= 0) return listener_->on_accepted(socket_handle{accepted});
    errno == EAGAIN ? accept() : listener_->on_accept_failed(errno);
  }

  context& shared_;
  descriptor socket_;
  std::optional<descriptor> readiness_;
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
    was_starved_ = shared_.small_buffers.has_starved() || shared_.large_buffers.has_starved();
    if (was_starved_) {
      shared_.small_buffers.feed_starved();
      shared_.large_buffers.feed_starved();
    }
    return delivered || was_starved_;
  }

  [[nodiscard]] bool left_input_unread() const noexcept override { return was_starved_; }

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
  bool was_starved_ = false;
};

}  // namespace
}  // namespace uring

std::unique_ptr<driver> make_uring_driver() { return std::make_unique<uring::uring_driver>(); }

}  // namespace ringmux::detail

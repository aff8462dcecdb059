#include "net/dial.hpp"

#include <ringmux/core/wait_list.hpp>
#include <system_error>

#include "net/resolve.hpp"

namespace ringmux::detail {
namespace {

class connect_attempt final : stream_listener {
 public:
  explicit connect_attempt(reactor& core) noexcept : core_(core), deadline_(*this, core.timers()) {}

  /// Gives an errno value, or 0 once `connected` is.
  task<int> run(const socket_address& where, duration timeout, stream_ptr& connected) {
    stream_ptr attempt = core_.io().connect(where, *this);
    deadline_.set_after(timeout);
    co_await ended_.wait();
    // A port in the ephemeral range that nobody listens on can be given to this very socket, which then connects to
    // itself and would take its own requests for replies.
    if (error_ == 0 && where.family() != AF_UNIX && attempt->local_address() == attempt->peer_address())
      co_return ECONNREFUSED;
    if (error_ == 0) connected = std::move(attempt);
    co_return error_;
  }

 private:
  void on_connected(int error) noexcept override {
    deadline_.cancel();
    error_ = error;
    ended_.wake_all();
  }
  void on_deadline() { on_connected(ETIMEDOUT); }

  reactor& core_;
  member_timer<connect_attempt, &connect_attempt::on_deadline> deadline_;
  wait_list ended_;
  int error_ = 0;
};

}  // namespace

task<result<stream_ptr>> dial(reactor& core, const address& target, duration timeout) {
  std::string causes;
  try {
    const result<socket_addresses> found = co_await resolve(core.set(), target);
    if (!found) co_return error(errc::unreachable, fmt::format("cannot look up {}: {}", target.host, found.error()));
    for (const socket_address& where : *found) {
      stream_ptr connected;
      connect_attempt attempt(core);
      int refusal = 0;
      try {
        refusal = co_await attempt.run(where, timeout, connected);
      } catch (const std::system_error& no_socket) {
        refusal = no_socket.code().value();
      }
      if (connected) co_return connected;
      if (!causes.empty()) causes += ", ";
      causes += std::generic_category().message(refusal);
      if (!target.literal) causes += " at " + to_string(where);
    }
  } catch (const std::system_error& no_thread) {
    causes = no_thread.what();
  }
  co_return error(errc::unreachable, fmt::format("cannot connect to {}: {}", target.text, causes));
}

}  // namespace ringmux::detail

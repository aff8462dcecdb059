// What stands between a server's engine, which works on bytes, and its typed handler.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <ringmux/core/task.hpp>
#include <ringmux/core/time.hpp>
#include <ringmux/server/peer.hpp>

namespace ringmux::detail {

/// Says which request is being answered: its id, or its number in the order.
enum class ticket : std::uint64_t {};

struct handler_run {
  std::size_t request_size = 0;
  time_point started;
  std::uint64_t token = 0;
};

/// One connection, as a handler's wrapper sees it. Each ticket gets exactly one of `reply`, `stay_silent` and `fail`.
class responder {
 public:
  [[nodiscard]] format& protocol() const noexcept { return *format_; }
  [[nodiscard]] virtual const peer& caller() const noexcept = 0;

  /// If `encode` throws, the ticket has not been used.
  virtual void reply(ticket request, frame_encoder encode) = 0;
  virtual void stay_silent(ticket request) noexcept = 0;

  /// For a request that cannot be answered at all: logs it, and closes once the others have been.
  virtual void fail(ticket request, const error& cause) noexcept = 0;

  /// For the figures and the observer; the request is then answered in one of those three ways.
  virtual void note_failure(const error& cause) noexcept = 0;

  /// These two bracket a coroutine handler. The responder lasts until the second has returned.
  [[nodiscard]] virtual handler_run on_handler_start(task_root& root, std::size_t request_size) noexcept = 0;
  virtual void on_handler_end(const handler_run& run, task_root::ending how) noexcept = 0;

 protected:
  ~responder() = default;

  std::shared_ptr<format> format_;  // shared with the connection, which handlers may outlast
};

/// One core's copy of the user's handler.
class alignas(cache_line) request_handler {
 public:
  virtual ~request_handler() = default;
  virtual void handle(responder& connection, ticket request, std::string_view frame, const bytes& buffer) noexcept = 0;
};

}  // namespace ringmux::detail

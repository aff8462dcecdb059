// The door from the typed pool and channel into the engine, which is compiled once.
#pragma once

#include <memory>
#include <ringmux/client/options.hpp>
#include <ringmux/client/pending_call.hpp>
#include <ringmux/core/future.hpp>
#include <ringmux/reactor/runtime.hpp>
#include <string_view>

namespace ringmux::detail {

class client;

/// Owns a client. Dropping it cancels all of the client's operations.
class client_handle {
 public:
  /// With no runtime, these take that of the current core.
  client_handle(const runtime* host, std::string_view address, const pool_options& options,
                std::unique_ptr<format> protocol);
  client_handle(const runtime* host, std::string_view address, const channel_options& options,
                std::unique_ptr<format> protocol);
  client_handle(client_handle&&) noexcept = default;
  client_handle& operator=(client_handle&& other) noexcept;
  ~client_handle();

  /// These two throw `setup_error` if the handle was moved from.
  [[nodiscard]] client& engine() const {
    if (!engine_) [[unlikely]]
      throw_already_used("pool or channel");
    return *engine_;
  }
  [[nodiscard]] const format& protocol() const;

  /// For a call or a send. The client takes over the operation.
  static void start(client& engine, pending_call& request, future_state& state, frame_encoder encode) noexcept;

  [[nodiscard]] future<result<bytes>> next(duration timeout) const;
  [[nodiscard]] future<result<>> ready(duration timeout) const;
  [[nodiscard]] future<result<>> close(duration timeout) const;
  [[nodiscard]] client_stats stats() const;

 private:
  std::shared_ptr<client> engine_;
};

}  // namespace ringmux::detail

// Runs a protocol's handshake on a new connection.
#pragma once

#include <memory>
#include <optional>
#include <ringmux/client/handshake.hpp>
#include <ringmux/core/promise.hpp>

namespace ringmux::detail {

/// Its channel has one for as long as the handshake lasts.
class greeter {
 public:
  explicit greeter(shard_channel& channel) noexcept : channel_(channel) {}

  /// It shares the protocol object, because the handshake may outlast the connection.
  task<result<>> run(std::shared_ptr<format> protocol);

  /// What the calls that wait for the connection are told of a handshake that failed with `cause`.
  [[nodiscard]] error explain(const error& cause) const;

  /// The next frame that answers no call.
  [[nodiscard]] future<result<bytes>> next();
  [[nodiscard]] bool awaits_frame() const noexcept { return reader_.has_value(); }
  void give(result<bytes> frame) noexcept;

  void on_loss(const error& cause) noexcept;

  /// Why the connection has closed, or null.
  [[nodiscard]] const error* loss() const noexcept { return loss_ ? &*loss_ : nullptr; }

 private:
  shard_channel& channel_;
  std::optional<promise<result<bytes>>> reader_;
  std::optional<error> loss_;
};

}  // namespace ringmux::detail

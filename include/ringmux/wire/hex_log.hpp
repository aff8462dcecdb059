// A stage that shows frames in hex.
#pragma once

#include <cstddef>
#include <ringmux/core/bytes.hpp>
#include <ringmux/core/log.hpp>
#include <string>

namespace ringmux {

/// Writes a line for each frame, such as `link > 10 bytes: 00 00 00 06 00 00 00 01 68 69 |........hi|`, with `>` for
/// outbound and `<` for inbound. No line is left out, so put it in `offload` if the sink is slow.
struct hex_log {
  std::string label{};
  std::size_t most_bytes = 64;  ///< of each frame
  log_sink sink{};              ///< stderr if empty; called from each connection's core

  [[nodiscard]] bytes outbound(bytes frame) const;
  [[nodiscard]] bytes inbound(bytes frame) const;
};

}  // namespace ringmux

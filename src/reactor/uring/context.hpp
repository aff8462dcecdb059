// What the sockets of one io_uring driver share.
#pragma once

#include "reactor/uring/buffer_group.hpp"
#include "reactor/uring/ring.hpp"

namespace ringmux::detail::uring {

struct context {
  ring requests;
  buffer_group small_buffers{requests, {.id = 0, .block_size = 8 << 10, .fewest = 32, .most = 512}};
  buffer_group large_buffers{requests, {.id = 1, .block_size = 256 << 10, .fewest = 2, .most = 16}};
  std::size_t sockets = 0;
};

}  // namespace ringmux::detail::uring

// Receive buffers that the kernel picks from when data arrives, so that an idle connection holds none.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <ringmux/core/bytes.hpp>
#include <ringmux/core/list.hpp>
#include <vector>

#include "reactor/uring/ring.hpp"

namespace ringmux::detail::uring {

/// A receiver that found no buffer.
class starved_receiver : public list_hook<starved_receiver> {
 public:
  virtual void on_buffers_back() noexcept = 0;

 protected:
  ~starved_receiver() = default;
};

/// Starts with few buffers, which then stay in the CPU's cache, and adds more when receivers go without.
class buffer_group {
 public:
  struct shape {
    std::uint16_t id;
    std::size_t block_size;
    std::size_t fewest;
    unsigned most;  // a power of two
  };

  buffer_group(ring& owner, const shape& wanted);
  buffer_group(const buffer_group&) = delete;
  buffer_group& operator=(const buffer_group&) = delete;
  ~buffer_group();

  [[nodiscard]] std::size_t buffer_size() const noexcept { return shape_.block_size - bytes_access::overhead; }

  /// Makes a receive request take its buffer from this group.
  void select(io_uring_sqe& request) noexcept;

  /// Lends `use` the buffer that `done` filled, then gives it back to the kernel; or a new one if `use` kept a part.
  template <class Use>
  void lend(const completion& done, Use use) noexcept {
    const auto id = static_cast<std::uint16_t>(done.flags >> IORING_CQE_BUFFER_SHIFT);
    use(buffers_[id]);
    if (!bytes_access::sole_owner(buffers_[id])) buffers_[id] = bytes_access::buffer(buffer_size());
    provide(id);
  }

  void wait_for_buffers(starved_receiver& receiver) noexcept;

  /// Call once the completions in hand have given their buffers back.
  void feed_starved() noexcept;
  [[nodiscard]] bool has_starved() const noexcept { return !starved_.empty(); }

 private:
  struct unmapper {
    std::size_t size;
    void operator()(io_uring_buf_ring* mapped) const noexcept;
  };

  void add_buffer();
  void provide(std::uint16_t id) noexcept;

  ring& owner_;
  shape shape_;
  std::unique_ptr<io_uring_buf_ring, unmapper> entries_;
  std::vector<bytes> buffers_;
  list<starved_receiver> starved_;
};

}  // namespace ringmux::detail::uring

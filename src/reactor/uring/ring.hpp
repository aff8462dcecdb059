// An io_uring instance: requests in, completions out.
#pragma once

#include <liburing.h>

#include <cstdint>
#include <ringmux/core/time.hpp>

namespace ringmux::detail::uring {

enum class operation : std::uint8_t { connect, receive, send, accept, wake };

struct completion {
  operation what;
  int result;
  unsigned flags;

  /// A multishot operation is over only when a completion lacks this.
  [[nodiscard]] bool more() const noexcept { return (flags & IORING_CQE_F_MORE) != 0; }
};

/// Must stay until the last completion of each of its operations. Aligned so that an operation fits in its address.
class alignas(8) completion_target {
 public:
  virtual void on_completion(const completion& done) noexcept = 0;

 protected:
  ~completion_target() = default;
};

class ring {
 public:
  ring();
  ring(const ring&) = delete;
  ring& operator=(const ring&) = delete;
  ~ring();

  [[nodiscard]] io_uring& get() noexcept { return ring_; }

  /// `prepare` fills in an `io_uring_sqe*`.
  template <class Prepare>
  void start(completion_target& target, operation what, Prepare prepare) noexcept {
    io_uring_sqe* entry = next_entry();
    prepare(entry);
    entry->user_data = tag(target, what);
  }

  /// The operation still completes, with ECANCELED or with what it had got.
  void cancel(completion_target& target, operation what) noexcept;

  void submit() noexcept { io_uring_submit(&ring_); }

  bool poll() noexcept;
  void wait(duration longest) noexcept;

 private:
  static std::uint64_t tag(completion_target& target, operation what) noexcept {
    return reinterpret_cast<std::uintptr_t>(&target) | static_cast<std::uintptr_t>(what);
  }

  io_uring_sqe* next_entry() noexcept;

  io_uring ring_{};
};

}  // namespace ringmux::detail::uring

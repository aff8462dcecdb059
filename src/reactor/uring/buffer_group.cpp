#include "reactor/uring/buffer_group.hpp"

#include <sys/mman.h>

#include <system_error>

namespace ringmux::detail::uring {

// In C++, the kernel's own header gives this flexible array another offset than the kernel uses.
static_assert(offsetof(io_uring_buf_ring, bufs) == 0, "<liburing.h> must come before <linux/io_uring.h>");

void buffer_group::unmapper::operator()(io_uring_buf_ring* mapped) const noexcept { ::munmap(mapped, size); }

buffer_group::buffer_group(ring& owner, const shape& wanted)
    : owner_(owner), shape_(wanted), entries_(nullptr, unmapper{wanted.most * sizeof(io_uring_buf)}) {
  void* memory =
      ::mmap(nullptr, entries_.get_deleter().size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  entries_.reset(static_cast<io_uring_buf_ring*>(memory));
  io_uring_buf_reg registration{};
  registration.ring_addr = reinterpret_cast<std::uintptr_t>(memory);
  registration.ring_entries = shape_.most;
  registration.bgid = shape_.id;
  if (const int status = io_uring_register_buf_ring(&owner_.get(), &registration, 0); status < 0)
    throw std::system_error(-status, std::generic_category(), "io_uring_register");
}

buffer_group::~buffer_group() { io_uring_unregister_buf_ring(&owner_.get(), shape_.id); }

void buffer_group::select(io_uring_sqe& request) noexcept {
  while (buffers_.size() < shape_.fewest) add_buffer();
  request.flags |= IOSQE_BUFFER_SELECT;
  request.buf_group = shape_.id;
}

void buffer_group::wait_for_buffers(starved_receiver& receiver) noexcept {
  if (buffers_.size() < shape_.most) add_buffer();
  starved_.push_back(receiver);
}

void buffer_group::feed_starved() noexcept {
  for (std::size_t left = buffers_.size(); left > 0 && has_starved(); --left) starved_.pop_front()->on_buffers_back();
}

void buffer_group::add_buffer() {
  buffers_.push_back(bytes_access::buffer(buffer_size()));
  provide(static_cast<std::uint16_t>(buffers_.size() - 1));
}

void buffer_group::provide(std::uint16_t id) noexcept {
  io_uring_buf_ring_add(entries_.get(), bytes_access::writable(buffers_[id]), static_cast<unsigned>(buffer_size()), id,
                        io_uring_buf_ring_mask(shape_.most), 0);
  io_uring_buf_ring_advance(entries_.get(), 1);
}

}  // namespace ringmux::detail::uring

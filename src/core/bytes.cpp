#include <limits>
#include <ringmux/core/bytes.hpp>
#include <ringmux/core/scheduler.hpp>
#include <stdexcept>

namespace ringmux {

static_assert(sizeof(bytes) == 24 && alignof(bytes) == 8);

char* bytes::allocate(std::size_t size, detail::block_source source) {
  if (size > std::numeric_limits<std::uint32_t>::max()) throw std::length_error("ringmux::bytes holds less than 4 GiB");
  const auto narrow = static_cast<std::uint32_t>(size);
  auto* owner = ::new (detail::allocate_block(sizeof(block) + size, source))
      block{.references = 1, .capacity = narrow, .source = source};
  char* contents = reinterpret_cast<char*>(owner + 1);
  set_shared({contents, size}, owner);
  return contents;
}

void bytes::set_long_part(const bytes* whole, std::string_view part) {
  if (whole == nullptr || part.size() < smallest_shared_slice || part.size() < whole->owner()->capacity / 4) {
    std::memcpy(allocate(part.size()), part.data(), part.size());
  } else {
    whole->owner()->references.fetch_add(1, std::memory_order_relaxed);
    set_shared(part, whole->owner());
  }
}

void bytes::release(block* owner) noexcept {
  // A sole owner cannot race with anybody, so the usual case needs no read-modify-write.
  if (owner->references.load(std::memory_order_acquire) == 1 ||
      owner->references.fetch_sub(1, std::memory_order_acq_rel) == 1)
    detail::free_block(owner, sizeof(block) + owner->capacity, owner->source);
}

bytes detail::bytes_access::buffer(std::size_t size) {
  // Plain threads may be many, and each would hold a slab for every size that it has used.
  bytes made;
  made.allocate(block_size(size + overhead) - overhead,
                current_scheduler != nullptr ? block_source::slab : block_source::heap);
  return made;
}

}  // namespace ringmux

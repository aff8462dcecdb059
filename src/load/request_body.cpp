#include <ringmux/load/request_body.hpp>
#include <utility>

namespace ringmux::load {

request_body::request_body(size_mix sizes)
    : sizes_{std::move(sizes)}, size_{sizes_.largest()}, buffer_(std::max(size_, token_size), '\0') {
  fill(0, size_);
}

void request_body::resize(std::size_t size) noexcept {
  if (size_ >= 2 * token_size) fill(size_ - token_size, size_);
  size_ = size;
}

void request_body::fill(std::size_t from, std::size_t to) noexcept {
  // The period is prime, so that a block which slips by a buffer's length no longer matches.
  constexpr std::size_t period = 89;
  for (std::size_t i = from; i < to; ++i) buffer_[i] = static_cast<char>('!' + (i % period));
}

}  // namespace ringmux::load

#include "request_body.hpp"

namespace ringmux::load {

request_body::request_body(std::size_t size) : body_(size, '\0') {
  // The period is prime, so that a block which slips by a buffer's length no longer matches.
  constexpr std::size_t period = 89;
  for (std::size_t i = 0; i < size; ++i) body_[i] = static_cast<char>('!' + (i % period));
}

}  // namespace ringmux::load

// Turns a system call's failure into an exception.
#pragma once

#include <cerrno>
#include <system_error>

namespace support {

template <class Result>
Result checked(Result outcome, const char* call) {
  if (outcome < 0) throw std::system_error(errno, std::generic_category(), call);
  return outcome;
}

}  // namespace support

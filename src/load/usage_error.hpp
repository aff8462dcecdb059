// The exception for a mistake on the command line.
#pragma once

#include <stdexcept>

namespace ringmux::load {

/// Its message is one line that names the cause. It may quote the user, so it needs `printable` before it is shown.
class usage_error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace ringmux::load

// The servers that a pool calls.
#pragma once

#include <concepts>
#include <initializer_list>
#include <ringmux/core/time.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace ringmux {

/// One address, or a list of them, which may be empty until `pool::set_endpoints` fills it. An address with a host name
/// is one endpoint, whose addresses are tried in turn.
class endpoints {
 public:
  template <std::convertible_to<std::string_view> Text>
  endpoints(const Text& address) : addresses_(1, std::string(std::string_view(address))) {}
  endpoints(std::initializer_list<std::string_view> addresses) : addresses_(addresses.begin(), addresses.end()) {}
  endpoints(std::vector<std::string> addresses) noexcept : addresses_(std::move(addresses)) {}

  /// Each address of the name in "name:port" is an endpoint. While the pool is in use, the name is looked up again
  /// every `refresh`, and sooner if all of them refuse. A look-up that fails changes nothing.
  [[nodiscard]] static endpoints behind_name(std::string_view address, duration refresh = std::chrono::seconds(30)) {
    endpoints made(address);
    made.refresh_ = refresh;
    made.is_name_ = true;
    return made;
  }

  [[nodiscard]] const std::vector<std::string>& addresses() const noexcept { return addresses_; }
  [[nodiscard]] bool is_name() const noexcept { return is_name_; }
  [[nodiscard]] duration refresh() const noexcept { return refresh_; }

 private:
  std::vector<std::string> addresses_;
  duration refresh_ = forever;
  bool is_name_ = false;
};

}  // namespace ringmux

// Why a call failed, and the two exceptions that ringmux throws.
#pragma once

#include <fmt/format.h>

#include <array>
#include <cstdint>
#include <exception>
#include <iosfwd>
#include <memory>
#include <ringmux/core/compiler.hpp>
#include <stdexcept>
#include <string>
#include <string_view>

namespace ringmux {

enum class errc : std::uint8_t {
  timed_out,     ///< The deadline passed.
  overloaded,    ///< A bound on queued calls or bytes was reached.
  unreachable,   ///< No connection could be made.
  disconnected,  ///< The connection was lost.
  cancelled,     ///< It was cancelled, or what it ran on was closed or dropped.
  too_large,     ///< The request exceeds the frame limit or the length field.
  bad_frame,     ///< What the peer sent is not this protocol.
  rejected,      ///< The server answered with its protocol's error.
  failed,        ///< The user's codec or stage threw.
};

inline constexpr std::array all_errc{errc::timed_out,    errc::overloaded, errc::unreachable,
                                     errc::disconnected, errc::cancelled,  errc::too_large,
                                     errc::bad_frame,    errc::rejected,   errc::failed};

/// The enumerator's name.
[[nodiscard]] std::string_view to_string(errc kind) noexcept;

/// Immutable and cheap to copy. Prints as its message, with fmt or on a stream.
class error {
 public:
  /// Control characters in `cause` are escaped, so the message is safe to print whatever a peer put into it.
  error(errc kind, std::string_view cause);

  [[nodiscard]] errc kind() const noexcept { return kind_; }

  /// False means that no byte of the request left, so it is safe to make the call again.
  [[nodiscard]] bool maybe_sent() const noexcept { return request_ >= request::sent; }

  /// One line: the cause and, if a request failed, whether it was sent.
  [[nodiscard]] std::string message() const;

  /// The message without what it says of the request.
  [[nodiscard]] std::string_view cause() const noexcept { return cause_ ? std::string_view(*cause_) : ""; }

  /// The same error, as the end of a request that may or may not have left.
  [[nodiscard]] error of_request(bool sent) const noexcept;

  /// The same error, as the end of work that may have sent any number of requests.
  [[nodiscard]] error of_unknown_work() const noexcept;

  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const error& shown) {
    return out << shown.message();
  }

 private:
  enum class request : std::uint8_t { none, unsent, sent, unknown };

  std::shared_ptr<const std::string> cause_;
  errc kind_;
  request request_ = request::none;
};

/// An error as an exception: `result::value()` throws it, and a codec or a stage may throw it to choose the kind.
class failure : public std::runtime_error {
 public:
  explicit failure(ringmux::error cause) : std::runtime_error(cause.message()), error_(std::move(cause)) {}
  failure(errc kind, std::string_view cause) : failure(ringmux::error(kind, cause)) {}

  [[nodiscard]] const ringmux::error& error() const noexcept { return error_; }

 private:
  ringmux::error error_;
};

/// A mistake in setting something up, or in using it from the wrong place. The text gives the cause and the remedy.
class setup_error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {

/// A `failure` gives its own error. Any other exception gives one of kind `otherwise`: "<context>: <what>".
[[nodiscard]] error to_error(const std::exception_ptr& thrown, errc otherwise, std::string_view context);

[[noreturn]] void throw_failure(const error& cause);
[[noreturn]] void throw_no_error();

/// Formats a value as a string, with any width and alignment. It does not derive from fmt's own string formatter,
/// in which GCC 12 sees an overflow at -O3 and would warn every user of it.
class text_formatter {
 public:
  constexpr auto parse(fmt::format_parse_context& context) {
    const auto* end = context.begin();
    while (end != context.end() && *end != '}') ++end;
    specification_ = {context.begin(), end};
    return end;
  }

 protected:
  fmt::format_context::iterator write(std::string_view text, fmt::format_context& context) const;

 private:
  std::string_view specification_;
};

}  // namespace detail
}  // namespace ringmux

template <>
struct fmt::formatter<ringmux::error> : ringmux::detail::text_formatter {
  auto format(const ringmux::error& error, fmt::format_context& context) const {
    return write(error.message(), context);
  }
};

template <>
struct fmt::formatter<ringmux::errc> : ringmux::detail::text_formatter {
  auto format(ringmux::errc kind, fmt::format_context& context) const {
    return write(ringmux::to_string(kind), context);
  }
};

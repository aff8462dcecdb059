// Where ringmux says what it cannot say to a caller.
#pragma once

#include <cstdint>
#include <functional>
#include <ringmux/core/error.hpp>
#include <string_view>

namespace ringmux {

/// Gets one line at a time, without a line end or control characters, from any thread but never from two at once.
using log_sink = std::function<void(std::string_view line)>;

/// Replaces the sink for the whole process. An empty one brings back the default, which writes to stderr. At most
/// 20 lines a second get through; the next one that does says how many were left out.
void set_log_sink(log_sink sink);

/// Lets log lines quote what a peer sent, which may be private. It is off by default; a caller's `error` always may.
void set_log_payloads(bool shown) noexcept;

/// Inside a `catch`, logs the exception that nobody else will hear of, as "<context>: <message>". Anywhere else it
/// throws `setup_error`.
void log_current_exception(std::string_view context);

/// How many failures in this process nobody was left to hear, because their future had been dropped.
[[nodiscard]] std::uint64_t unheard_failures() noexcept;

namespace detail {

void log(std::string_view line) noexcept;

/// The error's message, without what it quotes of a peer.
[[nodiscard]] std::string loggable(const error& cause);

void log_unheard(const error& cause) noexcept;

}  // namespace detail
}  // namespace ringmux

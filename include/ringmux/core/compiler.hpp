// What ringmux needs from the compiler, and the compiler faults that it guards against.
#pragma once

#if __cplusplus < 202002L
#error "ringmux needs C++20: put 'cpp_std=c++20' in your project's default_options, or pass -std=c++20"
#endif

#include <type_traits>

// GCC warns about the frame of a header's coroutine when that holds a type from the user's anonymous namespace, such as
// a lambda's. These bracket such coroutines.
#if defined(__GNUC__) && !defined(__clang__)
#define RINGMUX_BEGIN_COROUTINES \
  _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wsubobject-linkage\"")
#define RINGMUX_END_COROUTINES _Pragma("GCC diagnostic pop")
#else
#define RINGMUX_BEGIN_COROUTINES
#define RINGMUX_END_COROUTINES
#endif

namespace ringmux::detail {

/// Objects that one thread makes for all cores are aligned to it, or neighbours would write to the same line.
inline constexpr unsigned cache_line = 64;

#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 13
inline constexpr bool gcc_12 = true;
#else
inline constexpr bool gcc_12 = false;
#endif

/// Inside a co_await expression, GCC 12 destroys a temporary lambda's captures twice. `Function` is deduced from a
/// forwarding reference, so it is a reference type for anything that has a name.
template <class Function>
inline constexpr bool unsafe_in_co_await = gcc_12 && !std::is_trivially_destructible_v<Function>;

template <class Function>
constexpr void refuse_unsafe_temporary() noexcept {
  static_assert(!unsafe_in_co_await<Function>,
                "GCC 12 destroys the by-value captures of a temporary lambda twice inside co_await: capture with [&], "
                "or give the lambda a name and pass that");
}

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;

template <template <class...> class Template, class... Arguments>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

}  // namespace ringmux::detail

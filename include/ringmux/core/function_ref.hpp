// A callable passed down by reference, so that compiled-once code can call typed code without allocating.
#pragma once

#include <concepts>
#include <ringmux/core/compiler.hpp>
#include <utility>

namespace ringmux::detail {

template <class Signature>
class function_ref;

template <class Result, class... Arguments>
class function_ref<Result(Arguments...)> {
 public:
  template <std::invocable<Arguments...> Function>
  function_ref(const Function& function) noexcept
      // NOLINTNEXTLINE(performance-unnecessary-value-param): they are moved on
      : function_(&function), invoke_([](const void* target, Arguments... arguments) -> Result {
          return (*static_cast<const Function*>(target))(std::forward<Arguments>(arguments)...);
        }) {}

  Result operator()(Arguments... arguments) const { return invoke_(function_, std::forward<Arguments>(arguments)...); }

 private:
  const void* function_;
  Result (*invoke_)(const void*, Arguments...);
};

}  // namespace ringmux::detail

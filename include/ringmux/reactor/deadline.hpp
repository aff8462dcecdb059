// A deadline around any task or future.
#pragma once

#include <ringmux/core/combine.hpp>
#include <ringmux/core/text.hpp>
#include <ringmux/reactor/sleep.hpp>

RINGMUX_BEGIN_COROUTINES

namespace ringmux {
namespace detail {

template <class T>
using as_result = std::conditional_t<is_a<T, result>, T, result<T>>;

template <class Work, class T = typename Work::value_type>
task<as_result<T>> run_with_deadline(duration limit, claimed<Work> member) {
  auto first = co_await race(std::move(member.work), sleep(limit));
  if (first.index() == 1) co_return error(errc::timed_out, "timed out after " + to_string(limit)).of_unknown_work();
  if constexpr (std::is_void_v<T>) {
    co_return result<>();
  } else {
    co_return std::move(std::get<0>(first));
  }
}

}  // namespace detail

/// Gives what `work` gives as a `result`, or cancels it after `limit` and gives `timed_out`. A `result` is not wrapped
/// in another. If the work is inside `blocking` by then, that function is waited for.
template <detail::task_or_future Work>
auto with_deadline(duration limit, Work work) {
  return detail::run_with_deadline(limit, detail::claimed<Work>(std::move(work)));
}

}  // namespace ringmux

RINGMUX_END_COROUTINES

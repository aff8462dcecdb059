// Waiting for a ringmux future from Boost.Asio 1.77 or later. Nothing else in ringmux includes this header.
#pragma once

// Before Boost, some versions of which use std::exchange without including it.
#include <utility>

#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <exception>
#include <memory>
#include <ringmux/core/event.hpp>
#include <ringmux/core/future.hpp>

namespace ringmux {
namespace detail {

template <class T>
struct asio_signature {
  using type = void(std::exception_ptr, T);
};
template <class T>
struct asio_signature<result<T>> {
  using type = void(result<T>);
};
template <>
struct asio_signature<void> {
  using type = void(std::exception_ptr);
};

/// Cancellation and completion both happen on the handler's executor, so the future is used from one place at a time.
template <class T, class Handler>
class asio_wait final : waiter {
 public:
  static void start(future<T> awaited, Handler handler) {
    future_state& state = awaited.checked();
    asio_wait& self = *std::make_unique<asio_wait>(std::move(awaited), std::move(handler)).release();
    auto slot = boost::asio::get_associated_cancellation_slot(self.handler_);
    if (slot.is_connected()) slot.assign([&self](boost::asio::cancellation_type /*type*/) { self.future_.cancel(); });
    if (!state.subscribe(self)) self.notify(wake::later);
  }

  asio_wait(future<T> awaited, Handler handler)
      : future_(std::move(awaited)),
        handler_(std::move(handler)),
        work_(boost::asio::get_associated_executor(handler_)) {}

  /// Once the wait is over the context may be destroyed, so `post` must have left it by then.
  ~asio_wait() { posted_.wait(); }

 private:
  void notify(wake /*when*/) noexcept override {
    boost::asio::post(work_.get_executor(), [self = std::unique_ptr<asio_wait>(this)] { self->finish(); });
    posted_.set();
  }

  void finish() {
    boost::asio::get_associated_cancellation_slot(handler_).clear();
    std::optional<stored<T>> value;
    std::exception_ptr thrown;
    try {
      if constexpr (std::is_void_v<T>) {
        future_.take();
      } else {
        value.emplace(future_.take());
      }
    } catch (...) {
      thrown = std::current_exception();
    }
    if constexpr (is_a<T, result>) {
      if (!value) value.emplace(to_error(thrown, errc::failed, "a task threw").of_unknown_work());
      std::move(handler_)(std::move(*value));
    } else if constexpr (std::is_void_v<T>) {
      std::move(handler_)(thrown);
    } else {
      std::move(handler_)(thrown, value ? std::move(*value) : T());
    }
  }

  event posted_;
  future<T> future_;
  Handler handler_;
  boost::asio::executor_work_guard<boost::asio::associated_executor_t<Handler>> work_;
};

}  // namespace detail

/// `co_await ringmux::async_wait(pool.call("hello"))` in an `asio::awaitable`, or with any other completion token. It
/// continues on the caller's executor, which must outlive the wait. Asio's cancellation cancels the future.
///
/// The signature is `void(result<T>)` for a future of a `result`, and otherwise `void(std::exception_ptr, T)`.
template <class T, class Token = boost::asio::use_awaitable_t<>>
auto async_wait(future<T> awaited, Token&& token = {}) {
  return boost::asio::async_initiate<Token, typename detail::asio_signature<T>::type>(
      [](auto handler, future<T> given) {
        detail::asio_wait<T, decltype(handler)>::start(std::move(given), std::move(handler));
      },
      token, std::move(awaited));
}

}  // namespace ringmux

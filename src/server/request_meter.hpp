// Counts and times the requests of one core of a server, and tells the observer of them.
#pragma once

#include <optional>
#include <ringmux/core/observer.hpp>
#include <ringmux/server/responder.hpp>

#include "core/meter.hpp"
#include "reactor/batch_clock.hpp"

namespace ringmux::detail {

/// `begin` and `end` bracket the call of a handler. One that is a coroutine calls `go_on_later` between them, and
/// ends with `end_later`.
class request_meter {
 public:
  request_meter(reactor& core, observer* listener) noexcept : core_(core), observer_(listener), clock_(core) {}

  /// Any thread may read it.
  [[nodiscard]] meter& counters() noexcept { return counters_; }

  void begin() noexcept {
    is_plain_ = true;
    if (!end_batch_.linked()) {
      batch_began_ = core_.io().now();
      core_.before_sending(end_batch_);
    }
    if (observer_ != nullptr) [[unlikely]]
      observed_ = {.started = core_.io().now(), .token = observer_->on_call_start()};
  }

  void end(std::string_view client) noexcept {
    if (!is_plain_) return;
    ++plain_in_batch_;
    report(observed_, client);
  }

  void note_failure(const error& cause) noexcept { failure_ = cause; }

  [[nodiscard]] handler_run go_on_later(std::size_t request_size) noexcept {
    is_plain_ = false;
    counters_.in_flight.add();
    return {request_size, observer_ != nullptr ? observed_.started : clock_.now(), observed_.token};
  }

  void end_later(const handler_run& run, task_root::ending how, std::string_view client) noexcept {
    if (how == task_root::ending::cancelled) failure_.emplace(errc::cancelled, "the handler was cancelled");
    counters_.in_flight.subtract();
    counters_.count_latency(clock_.now() - run.started);
    report(run, client);
  }

  /// Must come, on its core, before it is destroyed elsewhere.
  void stop() noexcept {
    clock_.forget();
    end_batch_.unlink();
  }

 private:
  void report(const handler_run& run, std::string_view client) noexcept {
    const error* failure = failure_ ? &*failure_ : nullptr;
    counters_.count_call(failure);
    if (observer_ != nullptr) [[unlikely]]
      observer_->on_call_end(
          {.token = run.token, .peer = client, .started = run.started, .ended = core_.io().now(), .failure = failure});
    failure_.reset();
  }

  void end_batch() { counters_.count_latency(core_.io().now() - batch_began_, std::exchange(plain_in_batch_, 0)); }

  reactor& core_;
  observer* observer_;
  batch_clock clock_;
  bool is_plain_ = false;
  handler_run observed_;
  std::optional<error> failure_;
  std::uint64_t plain_in_batch_ = 0;
  time_point batch_began_;
  meter counters_;
  member_job<request_meter, &request_meter::end_batch> end_batch_{*this};
};

}  // namespace ringmux::detail

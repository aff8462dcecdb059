// Runs a stage that blocks on worker threads.
#pragma once

#include <mutex>
#include <ringmux/reactor/blocking.hpp>
#include <ringmux/wire/stage.hpp>

namespace ringmux {

/// Frames keep their order, and one connection's copy of the stage runs on one thread at a time.
template <detail::stage_type S>
class offload {
  static_assert(std::is_final_v<detail::instance_of<S>>);  // instantiates it, for its checks on the stage

 public:
  explicit offload(S slow) : stage_(std::move(slow)) {}
  offload(const offload& other) : stage_(other.stage_) {}
  offload(offload&& other) noexcept : stage_(std::move(other.stage_)) {}

  auto outbound(bytes frame)
    requires detail::has_outbound<S>
  {
    return on_worker([this, frame = std::move(frame)]() mutable { return stage_.outbound(std::move(frame)); });
  }

  auto inbound(bytes frame)
    requires detail::has_inbound<S>
  {
    return on_worker([this, frame = std::move(frame)]() mutable { return stage_.inbound(std::move(frame)); });
  }

 private:
  template <class Function>
  auto on_worker(Function function) {
    static_assert(!detail::is_a<std::invoke_result_t<Function&>, task>,
                  "offload is for a stage that blocks; one that returns a task can await ringmux::blocking itself");
    return detail::run_on_worker([this, function = std::move(function)]() mutable {
      const std::scoped_lock lock(one_at_a_time_);
      return function();
    });
  }

  S stage_;
  std::mutex one_at_a_time_;
};

}  // namespace ringmux

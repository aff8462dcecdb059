// A place for one background task of the engine's own.
#pragma once

#include <ringmux/core/task.hpp>

namespace ringmux::detail {

/// Cancels its task when it is destroyed or given another. What the task throws is logged. A task that cannot go at
/// once, being on the stack or waiting for a worker, stays in `group` until it has.
class task_slot {
 public:
  task_slot() = default;
  task_slot(const task_slot&) = delete;
  task_slot& operator=(const task_slot&) = delete;
  ~task_slot() { cancel(); }

  /// Both run the task on the current core: one at once, the other from its queue.
  void start(task<> work, task_group& group);
  void start_soon(task<> work, task_group& group);

  [[nodiscard]] bool busy() const noexcept { return occupant_ != nullptr; }
  void cancel() noexcept;

 private:
  class occupant;

  occupant& replace(task<> work, task_group& group);

  occupant* occupant_ = nullptr;
};

}  // namespace ringmux::detail

#include <ringmux/core/task.hpp>
#include <ringmux/core/task_root.hpp>

namespace ringmux::detail {

void task_root::adopt(task_promise_base& task, scheduler& home) noexcept {
  home_ = &home;
  task_ = task.self_;
  task.root_ = this;
  task.outermost_ = true;
}

void task_root::start(task_promise_base& task, scheduler& home) noexcept {
  adopt(task, home);
  resume(task_);
}

void task_root::start_soon(task_promise_base& task, scheduler& home) noexcept {
  adopt(task, home);
  home.schedule(*this);
}

void task_root::settle() noexcept {
  if (std::exchange(running_, true)) return;  // and so the task's destructors cannot cancel it again
  if (dependant_ != nullptr && !dependant_->try_stop()) {
    running_ = false;
    return;
  }
  on_end(ended_ ? ending::finished : ending::cancelled);
}

void task_root::cancel() noexcept {
  cancel_wanted_ = true;
  settle();
}

bool task_root::cancel_now() noexcept {
  const bool gone = !running_;
  if (gone) dependant_ = nullptr;
  cancel();
  return gone;
}

void task_root::on_final_suspend() noexcept {
  ended_ = true;
  settle();  // does something only if a user's own awaiter resumed the task, so that `resume` is not on the stack
}

void task_group::cancel_each(bool at_once) noexcept {
  // Destroying a task may end others or cancel this group again, so all stay in the group and no pointer to one is
  // kept.
  doomed_.splice(roots_);
  for (watch alive(*this); alive.sees_it() && !doomed_.empty();) {
    task_root& root = *doomed_.pop_front();
    roots_.push_back(root);
    if (at_once) {
      root.cancel_now();
    } else {
      root.cancel();
    }
  }
}

}  // namespace ringmux::detail

#include "core/task_slot.hpp"
#include <ringmux/core/log.hpp>

namespace ringmux::detail {

class task_slot::occupant final : public task_root, public pooled {
 public:
  occupant(task_slot& slot, task<> work) noexcept : slot_(&slot), task_(std::move(work)) {}

  void leave_slot() noexcept { std::exchange(slot_, nullptr)->occupant_ = nullptr; }

 private:
  void on_end(ending /*how*/) noexcept override {
    if (slot_ != nullptr) leave_slot();
    if (const auto& thrown = task_.promise().thrown()) log_unheard(to_error(thrown, errc::failed, "internal error"));
    std::default_delete<occupant>()(this);
  }

  task_slot* slot_;
  task<> task_;
};

task_slot::occupant& task_slot::replace(task<> work, task_group& group) {
  cancel();
  occupant_ = std::make_unique<occupant>(*this, std::move(work)).release();
  group.add(*occupant_);
  return *occupant_;
}

void task_slot::start(task<> work, task_group& group) {
  auto& promise = work.promise();
  replace(std::move(work), group).start(promise, *current_scheduler);
}

void task_slot::start_soon(task<> work, task_group& group) {
  auto& promise = work.promise();
  replace(std::move(work), group).start_soon(promise, *current_scheduler);
}

void task_slot::cancel() noexcept {
  occupant* const leaving = occupant_;
  if (leaving == nullptr) return;
  leaving->leave_slot();
  leaving->cancel();
}

}  // namespace ringmux::detail

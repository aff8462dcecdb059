#include <atomic>
#include <ringmux/core/event.hpp>
#include <ringmux/reactor/blocking.hpp>

#include "core/interruption.hpp"
#include "reactor/reactor_set.hpp"

namespace ringmux::detail {

/// Goes to a worker and comes back. It is apart from the task's frame, which may be destroyed meanwhile.
class worker_awaiter::trip final : public pooled {
 public:
  trip(worker_awaiter& awaiter, task_root& root, std::coroutine_handle<> waiting) noexcept
      : awaiter_(&awaiter),
        function_(awaiter.function_),
        root_(root),
        waiting_(waiting),
        home_(root.home()),
        set_(&reactor::of(home_).set()) {}

  void depart() { set_->world().run_on_worker(outward_, host::errand::user_code); }

  bool try_withdraw() noexcept {
    withdrawn_ = withdrawn_ || !claimed_.exchange(true, std::memory_order_acq_rel);
    return withdrawn_;
  }

  void abandon() noexcept {
    awaiter_ = nullptr;
    if (try_withdraw()) return;
    interruption_.raise();
    finished_.wait();
  }

 private:
  void work() {
    if (!claimed_.exchange(true, std::memory_order_acq_rel)) {
      const reactor_set::worker_mark mark(set_);
      interruption* const outer = std::exchange(interruption::current, &interruption_);
      function_();
      interruption::current = outer;
      finished_.set();
    }
    if (!home_.post(homeward_)) std::default_delete<trip>()(this);
  }

  void arrive() {
    const std::unique_ptr<trip> self(this);
    if (awaiter_ == nullptr) return;
    awaiter_->trip_ = nullptr;
    root_.resume(waiting_);
  }

  worker_awaiter* awaiter_;
  function_ref<void()> function_;
  task_root& root_;
  std::coroutine_handle<> waiting_;
  scheduler& home_;
  const reactor_set* set_;
  std::atomic<bool> claimed_ = false;  // by the worker to run the function, or by the task to withdraw it
  bool withdrawn_ = false;
  interruption interruption_;
  event finished_;
  member_job<trip, &trip::work> outward_{*this};
  member_job<trip, &trip::arrive> homeward_{*this};
};

void worker_awaiter::begin(task_root& root, std::coroutine_handle<> waiting) {
  auto made = std::make_unique<trip>(*this, root, waiting);
  made->depart();
  trip_ = made.release();
}

bool worker_awaiter::try_withdraw() noexcept { return trip_ == nullptr || trip_->try_withdraw(); }

worker_awaiter::~worker_awaiter() {
  if (trip_ != nullptr) trip_->abandon();
}

}  // namespace ringmux::detail

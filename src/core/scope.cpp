#include <ringmux/core/scope.hpp>

namespace ringmux {

class scope::child final : public detail::task_root, public detail::pooled {
 public:
  child(scope& owner, task<> work) noexcept : owner_(&owner), task_(std::move(work)) {}

  /// For a task that destroys its own scope, and so outlives it until it suspends.
  void orphan() noexcept { owner_ = nullptr; }

 private:
  void on_end(ending /*how*/) noexcept override {
    std::exception_ptr thrown = task_.promise().thrown();
    task_ = {};
    scope* const owner = owner_;
    detail::event_loop& loop = home().loop();
    std::default_delete<child>()(this);
    if (owner != nullptr) {
      owner->on_child_end(std::move(thrown));
    } else if (thrown) {
      loop.on_unhandled(std::move(thrown));
    }
  }

  scope* owner_;
  task<> task_;
};

scope::~scope() {
  if (home_ == nullptr) return;
  const bool at_home = home_->is_current();
  home_->run_errand([&] {
    if (!children_.cancel_now() && !at_home) return false;
    while (detail::task_root* running = children_.release_one()) static_cast<child*>(running)->orphan();
    report_unjoined();
    unlink();
    return true;
  });
}

void scope::require_home(std::string_view what) {
  detail::scheduler& here = detail::scheduler::require(what);
  if (home_ != nullptr && home_ != &here)
    throw setup_error(fmt::format("{} was called away from the scope's core: give each core a scope of its own", what));
  home_ = &here;
}

void scope::spawn(task<> work) {
  require_home("scope::spawn");
  auto& promise = work.promise();
  if (!linked() && !home_->admit(*this)) return;
  child& added = *std::make_unique<child>(*this, std::move(work)).release();
  children_.add(added);
  added.start_soon(promise, *home_);
}

task<> scope::join() {
  require_home("scope::join");
  while (true) {
    if (thrown_) children_.cancel();
    if (empty()) break;
    co_await joiners_.wait();
  }
  if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
}

void scope::cancel() {
  require_home("scope::cancel");
  children_.cancel();
}

void scope::evict() noexcept {
  children_.cancel_now();
  report_unjoined();
}

void scope::on_child_end(std::exception_ptr thrown) noexcept {
  if (thrown || empty()) joiners_.wake_all();
  if (thrown && thrown_) {
    detail::log_unheard(detail::to_error(thrown, errc::failed, "a second task of one scope threw"));
  } else if (thrown) {
    thrown_ = std::move(thrown);
  }
}

void scope::report_unjoined() noexcept {
  if (thrown_) home_->loop().on_unhandled(std::exchange(thrown_, nullptr));
}

}  // namespace ringmux

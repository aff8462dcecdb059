#include "reactor/reactor_set.hpp"

#include <pthread.h>

#include <ringmux/core/log.hpp>
#include <system_error>

#include "reactor/simulator.hpp"

namespace ringmux::detail {
namespace {

constinit thread_local const reactor_set* working_for = nullptr;

}  // namespace

reactor_set::worker_mark::worker_mark(const reactor_set* set) noexcept : outer_(std::exchange(working_for, set)) {}
reactor_set::worker_mark::~worker_mark() { working_for = outer_; }

reactor_set::reactor_set(std::unique_ptr<host> world, const runtime_options& options, std::string driver_reason)
    : world_(std::move(world)), threads_(options.cores), driver_reason_(std::move(driver_reason)) {
  for (std::size_t core = 0; core < options.cores; ++core)
    reactors_.push_back(std::make_unique<reactor>(*this, core, options.spin));
}

std::shared_ptr<reactor_set> reactor_set::of(const runtime* given, std::string_view what) {
  if (given != nullptr) return given->reactors();
  return reactor::of(scheduler::require(what)).set().shared_from_this();
}

reactor& reactor_set::at(std::size_t core) const {
  if (core >= size())
    throw setup_error(fmt::format("there is no core {}: this runtime has {}, counted from 0", core, size()));
  return (*this)[core];
}

bool reactor_set::owns_current_core() const noexcept {
  return current_scheduler != nullptr && &reactor::of(*current_scheduler).set() == this;
}

std::size_t reactor_set::nearest_core() noexcept {
  if (owns_current_core()) return reactor::of(*current_scheduler).index();
  return next_core_.fetch_add(1, std::memory_order_relaxed) % size();
}

void reactor_set::attach_driver(std::size_t core) {
  std::unique_ptr<driver> made = world_->make_driver();
  if (core == 0) driver_name_ = made->name();
  (*this)[core].attach(std::move(made));
}

void reactor_set::start(std::size_t first) {
  simulator* const simulation = simulator::of_this_thread();
  try {
    for (std::size_t core = 0; core < size(); ++core) {
      if (core < first || simulation != nullptr) attach_driver(core);
      if (core < first) continue;
      if (simulation != nullptr) {
        simulation->start({shared_from_this(), &(*this)[core]}, threads_[core].ended);
      } else {
        start_thread(core);
      }
      threads_[core].started = true;
    }
  } catch (...) {
    stop();
    throw;
  }
}

void reactor_set::start_thread(std::size_t core) {
  event attached;
  std::exception_ptr refusal;
  try {
    threads_[core].thread = std::thread([self = shared_from_this(), core, &attached, &refusal] {
      pthread_setname_np(pthread_self(), fmt::format("ringmux-{}", core).c_str());
      try {
        self->attach_driver(core);
      } catch (...) {
        refusal = std::current_exception();
      }
      const bool refused = refusal != nullptr;
      attached.set();
      if (!refused) (*self)[core].run();
      self->threads_[core].ended.set();
    });
  } catch (const std::system_error& no_thread) {
    throw setup_error(fmt::format("cannot start a reactor's thread ({}): ask for fewer cores", no_thread.what()));
  }
  attached.wait();
  if (!refusal) return;
  threads_[core].thread.join();
  std::rethrow_exception(refusal);
}

void reactor_set::stop() noexcept {
  for (std::size_t core = 0; core < size(); ++core) {
    reactor& stopped = (*this)[core];
    if (threads_[core].started) stopped.jobs().post_function([&stopped] { stopped.stop(); });
  }
  const bool may_wait = !owns_current_core() && working_for != this;
  for (core_thread& each : threads_) {
    if (std::exchange(each.started, false) && may_wait) each.ended.wait();
    if (!each.thread.joinable()) continue;
    if (may_wait) {
      each.thread.join();
    } else {
      each.thread.detach();
    }
  }
}

void reactor_set::on_unhandled(std::exception_ptr thrown) noexcept {
  log_unheard(to_error(thrown, errc::failed, "a task threw, and its scope was not joined"));
  const std::scoped_lock lock(mutex_);
  if (!unhandled_) unhandled_ = std::move(thrown);
}

std::exception_ptr reactor_set::first_unhandled() noexcept {
  const std::scoped_lock lock(mutex_);
  return unhandled_;
}

}  // namespace ringmux::detail

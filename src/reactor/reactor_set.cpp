#include "reactor/reactor_set.hpp"

#include <pthread.h>

#include <ringmux/core/log.hpp>
#include <system_error>

#include "reactor/kernel_driver.hpp"

namespace ringmux::detail {
namespace {

constinit thread_local const reactor_set* working_for = nullptr;

}  // namespace

reactor_set::worker_mark::worker_mark(const reactor_set* set) noexcept { working_for = set; }
reactor_set::worker_mark::~worker_mark() { working_for = nullptr; }

reactor_set::reactor_set(std::unique_ptr<host> world, std::size_t cores) : world_(std::move(world)), threads_(cores) {
  for (std::size_t core = 0; core < cores; ++core) reactors_.push_back(std::make_unique<reactor>(*this, core));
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

std::unique_ptr<driver> reactor_set::make_driver() {
  try {
    std::unique_ptr<driver> made = make_uring_driver();
    if (driver_name_.empty()) driver_name_ = made->name();
    return made;
  } catch (const std::system_error& refusal) {
    throw setup_error(fmt::format(
        "cannot start a reactor ({}): ringmux needs Linux 6.1 or later, with io_uring allowed by the container's "
        "seccomp profile and by kernel.io_uring_disabled",
        refusal.what()));
  }
}

void reactor_set::start_threads(std::size_t first) {
  try {
    for (std::size_t core = first; core < size(); ++core) start_thread(core);
  } catch (const std::system_error& refusal) {
    stop();
    throw setup_error(fmt::format("cannot start a reactor's thread ({}): ask for fewer cores", refusal.what()));
  } catch (...) {
    stop();
    throw;
  }
}

void reactor_set::start_thread(std::size_t core) {
  event started;
  std::exception_ptr refusal;
  threads_[core].thread = std::thread([self = shared_from_this(), core, &started, &refusal] {
    pthread_setname_np(pthread_self(), fmt::format("ringmux-{}", core).c_str());
    std::unique_ptr<driver> io;
    try {
      io = self->make_driver();
    } catch (...) {
      refusal = std::current_exception();
    }
    started.set();
    if (io) (*self)[core].run(std::move(io));
    self->threads_[core].ended.set();
  });
  started.wait();
  if (!refusal) return;
  threads_[core].thread.join();
  std::rethrow_exception(refusal);
}

void reactor_set::stop() noexcept {
  for (std::size_t core = 0; core < size(); ++core) {
    reactor& stopped = (*this)[core];
    if (threads_[core].thread.joinable()) stopped.jobs().post_function([&stopped] { stopped.stop(); });
  }
  const bool may_wait = !owns_current_core() && working_for != this;
  for (core_thread& each : threads_) {
    if (!each.thread.joinable()) continue;
    if (may_wait) {
      each.ended.wait();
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

#include <ringmux/reactor/cores.hpp>
#include <ringmux/reactor/runtime.hpp>
#include <ringmux/reactor/sleep.hpp>

#include "reactor/kernel_host.hpp"
#include "reactor/reactor_set.hpp"

namespace ringmux {
namespace {

using detail::reactor;
using detail::reactor_set;

std::shared_ptr<reactor_set> make_reactors(std::size_t cores) {
  constexpr std::size_t most_cores = 4096;
  if (cores > most_cores)
    throw setup_error(fmt::format("a runtime cannot have {} cores: the most is {}", cores, most_cores));
  return std::make_shared<reactor_set>(std::make_unique<detail::kernel_host>(), cores);
}

reactor& here(std::string_view what) { return reactor::of(detail::scheduler::require(what)); }

}  // namespace

std::exception_ptr detail::run_until_done(const runtime_options& options,
                                          function_ref<future_state&(scheduler&)> start) {
  if (current_scheduler != nullptr)
    throw setup_error("ringmux::run would block the reactor that this thread already is: co_await the task instead");
  const std::shared_ptr<reactor_set> reactors = make_reactors(options.cores != 0 ? options.cores : available_cores());
  reactor& first = (*reactors)[0];
  std::unique_ptr<driver> io = reactors->make_driver();
  reactors->start_threads(1);

  struct stopper final : waiter {
    explicit stopper(reactor& stopped) noexcept : stopped_(stopped) {}
    void notify(wake /*when*/) noexcept override { stopped_.stop(); }

   private:
    reactor& stopped_;
  } at_end(first);

  try {
    if (!start(first.jobs()).subscribe(at_end)) first.stop();
  } catch (...) {
    reactors->stop();
    throw;
  }
  first.run(std::move(io));
  reactors->stop();
  return reactors->first_unhandled();
}

runtime::runtime(const runtime_options& options) : reactors_(make_reactors(std::max<std::size_t>(options.cores, 1))) {
  reactors_->start_threads(0);
}

runtime::~runtime() {
  if (reactors_) reactors_->stop();
}

const std::shared_ptr<reactor_set>& runtime::reactors() const {
  if (!reactors_) throw setup_error("this runtime was moved from");
  return reactors_;
}

std::size_t runtime::cores() const { return reactors()->size(); }
std::string_view runtime::driver_name() const { return reactors()->driver_name(); }
detail::scheduler& runtime::scheduler_of(std::size_t core) const { return reactors()->at(core).jobs(); }

std::size_t core_count() { return here("core_count").set().size(); }
std::size_t this_core() { return here("this_core").index(); }
std::string_view driver_name() { return here("driver_name").io().name(); }

detail::scheduler& detail::scheduler_of_core(std::size_t core) { return here("on_core").set().at(core).jobs(); }
detail::timer_queue& detail::timers_of(scheduler& core) noexcept { return reactor::of(core).timers(); }

time_point now() noexcept {
  detail::scheduler* const core = detail::current_scheduler;
  return core != nullptr ? reactor::of(*core).io().now() : std::chrono::steady_clock::now();
}

}  // namespace ringmux

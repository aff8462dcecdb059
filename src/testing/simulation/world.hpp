// Everything in one simulation, and the loop that decides what happens next.
#pragma once

#include <list>
#include <memory>
#include <ringmux/testing/simulation.hpp>

#include "reactor/simulator.hpp"
#include "testing/simulation/network.hpp"

namespace ringmux::detail {

class reactor_set;

namespace simulated {

/// The hosts of its runtimes share ownership of it, since pools and servers may outlive the simulation.
class world final : public simulator, public std::enable_shared_from_this<world> {
 public:
  explicit world(const testing::simulation_options& options);

  [[nodiscard]] timeline& time() noexcept { return time_; }
  [[nodiscard]] network& net() noexcept { return net_; }

  void run_on_worker(job& work);
  void pause(const reactor_set& process, duration length) noexcept;

  /// Calls `inject`, which says how long to wait for the next call, until `heal`.
  void repeat(duration first_wait, std::function<duration()> inject);
  void heal();

  /// Stops every core, and lets the workers finish.
  void end() noexcept;

  [[nodiscard]] time_point now() const noexcept override { return time_.now(); }
  void block_until(function_ref<bool()> done) noexcept override;
  bool run_errand(scheduler& core, function_ref<bool()> errand) noexcept override;

  [[nodiscard]] std::size_t available_cores() const noexcept override { return available_cores_; }
  [[nodiscard]] std::unique_ptr<host> make_host() override;
  void start(std::shared_ptr<reactor> core, event& ended) override;
  void run_until(function_ref<bool()> done) override;

 private:
  struct running_core {
    std::shared_ptr<reactor> loop;
    event& ended;
    duration reaction_time{};
    time_point steps_at = never;
    time_point paused_until{};
    bool on_stack = false;
  };
  using core_list = std::list<running_core>;

  /// When the core is to be stepped, in view of what it has to do now.
  [[nodiscard]] time_point plan(running_core& core) noexcept;
  void step(core_list::iterator core) noexcept;
  [[nodiscard]] duration reaction_time() noexcept;
  [[noreturn]] void give_up(std::string_view cause) const noexcept;

  std::uint64_t seed_;
  std::size_t available_cores_;
  duration time_limit_;
  timeline time_;
  network net_;
  time_point hangs_at_;
  core_list cores_;
  std::size_t busy_workers_ = 0;
  std::uint64_t healings_ = 0;
};

}  // namespace simulated
}  // namespace ringmux::detail

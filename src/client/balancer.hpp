// A shard's endpoints, and which of them takes a call.
#pragma once

#include <memory>
#include <mutex>
#include <ringmux/client/stats.hpp>
#include <vector>

#include "client/directory.hpp"
#include "client/endpoint.hpp"

namespace ringmux::detail {

/// Draws two endpoints and leans to the one that is less loaded and faster. With one endpoint it does nothing. Unless
/// a member says otherwise, only the shard's core may use it.
class balancer {
 public:
  /// Any thread. It has no endpoints until `reload`.
  explicit balancer(shard& owner);

  /// Any thread.
  [[nodiscard]] std::string name() const;
  void add_stats_to(client_stats& total) const;

  /// Takes the endpoints that the directory has now. Those that it no longer has finish their calls and go.
  void reload();

  /// A channel with room, or null. Opens connections if that would help.
  [[nodiscard, gnu::always_inline]] shard_channel* choose(const endpoint* shunned = nullptr) noexcept {
    return only_ != nullptr ? only_->choose() : choose_among_many(shunned);
  }

  /// Where a key belongs, among the endpoints that do not refuse; null if there is none.
  [[nodiscard]] endpoint* owner_of(std::uint64_t key) noexcept;

  [[nodiscard]] bool has_choice() const noexcept { return only_ == nullptr; }
  [[nodiscard]] std::size_t connections() const noexcept;
  void ensure_connected() noexcept;

  /// Why no endpoint can be reached, if that is known.
  [[nodiscard]] const error* refusal() noexcept;

  /// With those that are on their way out.
  void for_each_endpoint(function_ref<void(endpoint&)> visit);
  void for_each_channel(function_ref<void(shard_channel&)> visit);

  void stop_dialling() noexcept;

  /// For a lease, which has its one connection.
  void keep_only_connected() noexcept;

  /// Some endpoint has begun or ceased to refuse, or has come back from being ejected.
  void on_change() noexcept { usable_.clear(); }

  /// Ejects it if another can stand in. For errors that may be the caller's fault, that one must be doing better.
  void on_failing(endpoint& failing, bool surely_its_fault) noexcept;

  /// Frees removed endpoints that have no connection left. None of them may be on the stack.
  void sweep() noexcept;
  [[nodiscard]] bool needs_sweep() const noexcept { return members_ < endpoints_.size(); }

 private:
  [[nodiscard]] shard_channel* choose_among_many(const endpoint* shunned) noexcept;
  [[nodiscard]] shard_channel* choose_probe() noexcept;
  [[nodiscard]] const std::vector<endpoint*>& usable() noexcept;
  [[nodiscard]] std::uint64_t draw() noexcept;
  void wait_for_a_connection() noexcept;
  void dial_one_more();
  void eject(endpoint& ejected) noexcept;

  void set_members(const std::vector<destination>& wanted);
  void note_use() noexcept;
  task<> follow_name(std::shared_ptr<const roster> followed);

  shard& shard_;
  endpoint* only_ = nullptr;
  std::vector<endpoint*> usable_;  // empty when it must be worked out again
  time_point next_probe_ = never;
  std::uint64_t random_ = 0;

  mutable std::mutex mutex_;                          // held to change the next two, and by other threads to read them
  std::vector<std::unique_ptr<endpoint>> endpoints_;  // the members come first
  std::unique_ptr<endpoint_stats> of_the_removed_;
  std::size_t members_ = 0;

  std::shared_ptr<const roster> roster_;
  std::unique_ptr<error> no_members_;
  task_slot name_follower_;
  member_timer<balancer, &balancer::dial_one_more> impatience_;
  bool used_ = false;
  bool stopped_ = false;
};

}  // namespace ringmux::detail

// A shard's channels to one server: which of them takes a call, and when another is opened.
#pragma once

#include <memory>
#include <optional>
#include <ringmux/client/stats.hpp>
#include <vector>
#include "core/task_slot.hpp"

#include "client/directory.hpp"
#include "client/health.hpp"
#include "client/shard_channel.hpp"
#include "core/meter.hpp"

namespace ringmux::detail {

struct endpoint_counters : meter {
  counter reconnects;
  counter late_replies;
  counter stray_replies;
  counter dropped_pushes;
  counter retries;
  counter hedges;
  counter ejections;
};

/// Makes one connection at a time. After a failure it backs off, until a new connection has given a good reply or had
/// a long life: that a server accepts shows little.
class endpoint {
 public:
  struct closing {
    const error& cause;
    bool was_good;
    bool was_busy;
  };

  endpoint(shard& owner, destination target);

  /// These two are for any thread.
  [[nodiscard]] std::string_view name() const noexcept { return target_.where.text; }
  [[nodiscard]] endpoint_stats stats() const;

  /// Whether a connection to it is one to `wanted`, verified in the same way.
  [[nodiscard]] bool leads_to(const destination& wanted) const noexcept {
    return target_.where.host == wanted.where.host && !target_.security == !wanted.security;
  }

  [[nodiscard]] std::uint64_t hash() const noexcept { return hash_; }
  [[nodiscard]] endpoint_counters& counters() noexcept { return counters_; }
  [[nodiscard]] std::uint64_t in_flight() const noexcept { return counters_.in_flight.get(); }
  [[nodiscard]] health& condition() noexcept { return condition_; }
  [[nodiscard]] const health& condition() const noexcept { return condition_; }
  [[nodiscard]] bool is_dialling() const noexcept { return dialler_.busy(); }

  /// The calls that the `key_router` has placed here.
  [[nodiscard]] list<pending_call>& keyed() noexcept { return keyed_; }

  /// A channel with room, or null. Opens another if that would help.
  [[nodiscard, gnu::always_inline]] shard_channel* choose() noexcept {
    if (chosen_ == nullptr || chosen_->load() >= chosen_until_ || !chosen_->has_room()) [[unlikely]]
      return choose_again();
    return chosen_;
  }
  void choose_afresh() noexcept { chosen_ = nullptr; }
  void on_reply(const shard_channel& from) noexcept {
    if (last_to_reply_ == &from) return;
    last_to_reply_ = &from;
    choose_afresh();
  }

  /// Opens a connection if there is none.
  void ensure_connected() noexcept;

  [[nodiscard]] std::size_t connections() const noexcept { return connections_; }

  /// Why the last attempt to connect failed, as long as there is no connection.
  [[nodiscard]] const error* refusal() const noexcept { return refusal_ && connections_ == 0 ? &*refusal_ : nullptr; }

  void for_each_channel(function_ref<void(shard_channel&)> visit);

  /// Opens no more connections.
  void stop_dialling() noexcept;

  void on_opened() noexcept;
  void on_good_connection() noexcept { failures_ = 0; }
  void on_closed(const closing& how) noexcept;

 private:
  [[nodiscard]] shard_channel* choose_again() noexcept;
  [[nodiscard]] shard_channel* choose_to_fill() noexcept;
  [[nodiscard]] shard_channel* least_loaded_of_next_few() noexcept;
  void open_another() noexcept;
  task<> connect();
  task<result<>> open_channel();
  void back_off() noexcept;
  void on_backed_off();

  shard& shard_;
  const destination target_;
  std::uint64_t hash_;
  std::vector<std::unique_ptr<shard_channel>> channels_;
  shard_channel* chosen_ = nullptr;
  const shard_channel* last_to_reply_ = nullptr;
  std::size_t chosen_until_ = 0;
  std::uint32_t connections_ = 0;
  std::uint32_t rotation_ = 0;

  task_slot dialler_;
  member_timer<endpoint, &endpoint::on_backed_off> backing_off_;
  std::optional<error> refusal_;
  std::uint32_t failures_ = 0;
  bool wants_to_refill_ = false;
  bool stopped_ = false;

  list<pending_call> keyed_;
  health condition_;
  endpoint_counters counters_;
};

}  // namespace ringmux::detail

#include "client/key_router.hpp"

#include "client/key_hash.hpp"
#include "client/shard.hpp"

namespace ringmux::detail {

/// Among the members that do not refuse; null if there is none.
endpoint* key_router::owner_of(std::uint64_t key) noexcept {
  endpoints_.note_use();
  endpoint* best = nullptr;
  for (const auto& each : endpoints_.members())
    if (each->refusal() == nullptr && (best == nullptr || score_of(key, each->hash()) > score_of(key, best->hash())))
      best = each.get();
  return best;
}

bool key_router::place(pending_call& call) noexcept {
  endpoint* const owner = owner_of(*call.extras->key);
  if (owner == nullptr) return false;
  backlog::move_to(call, owner->keyed());
  any_placed_ = true;
  return true;
}

void key_router::advance() noexcept {
  if (!std::exchange(any_placed_, false)) return;
  endpoints_.for_each_endpoint([this](endpoint& each) {
    while (pending_call* call = each.keyed().front()) {
      shard_channel* const channel = each.choose();
      any_placed_ = any_placed_ || channel == nullptr;
      if (channel == nullptr) return;
      backlog_.remove(*call);
      shard_.bind_encoded(*channel, *call);
    }
  });
}

void key_router::recall() noexcept {
  if (std::exchange(any_placed_, false))
    endpoints_.for_each_endpoint([this](endpoint& each) { backlog_.recall(each.keyed()); });
}

}  // namespace ringmux::detail

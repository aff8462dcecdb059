#include "client/multiplexer.hpp"

#include <algorithm>

namespace ringmux::detail {

multiplexer::multiplexer(const protocol_traits& protocol, std::size_t max_in_flight) noexcept
    : by_order_(protocol.matching != matching::by_id),
      capacity_(std::min({max_in_flight, protocol.max_in_flight, protocol.ids.max - protocol.ids.min + 1})),
      ids_(protocol.ids) {}

void multiplexer::leave_order(pending_call& call, std::uint64_t own_replies) noexcept {
  pending_call* next = order_.after(call);
  (next != nullptr ? next->bond().id : unwanted_at_end_) += call.bond().id + own_replies;
  call.list_hook<pending_call>::unlink();
}

void multiplexer::withdraw(pending_call& call) noexcept {
  --calls_;
  if (by_order_) {
    leave_order(call, 0);
  } else {
    ids_.settle(call.bond().id);
  }
}

void multiplexer::abandon(pending_call& call) noexcept {
  --calls_;
  ++abandoned_;
  if (by_order_) {
    leave_order(call, 1);
  } else {
    ids_.abandon(call.bond().id);
  }
}

void multiplexer::expect_answer_to_send() noexcept {
  ++answered_sends_;
  ++unwanted_at_end_;
}

void multiplexer::withdraw_unwanted(std::uint64_t id) noexcept {
  if (!by_order_) {
    settle(id);
  } else if (unwanted_at_end_ > 0) {
    --unwanted_at_end_;
    --(answered_sends_ > 0 ? answered_sends_ : abandoned_);
  }
}

void multiplexer::for_each_call(function_ref<void(pending_call&)> visit) const {
  ids_.for_each_call(visit);
  for (pending_call* call = order_.front(); call != nullptr; call = order_.after(*call)) visit(*call);
}

}  // namespace ringmux::detail

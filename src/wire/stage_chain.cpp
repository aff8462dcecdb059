#include "wire/stage_chain.hpp"

#include <algorithm>
#include <array>

namespace ringmux::detail {

stage_chain::stage_chain(const pipeline& stages, const format& protocol, frame_kind incoming,
                         std::size_t max_frame_size)
    : protocol_(&protocol), incoming_(incoming), max_frame_size_(max_frame_size) {
  for (const stage& each : stages)
    if (auto instance = each.instantiate()) stages_.push_back(std::move(instance));
}

bool stage_chain::handles(direction way) const noexcept {
  return std::ranges::any_of(stages_, [way](const auto& each) { return each->handles(way); });
}

task<> stage_chain::run(passage& through) {
  try {
    for (std::size_t step = 0; step < stages_.size(); ++step) {
      stage_instance& stage = *stages_[through.way == direction::inbound ? step : stages_.size() - 1 - step];
      if (!stage.handles(through.way)) continue;
      for (bytes& frame : through.frames) {
        if (through.way == direction::inbound) through.current = frame;
        task<> pending = stage.pass(through.way, frame, through.next);
        if (pending.valid()) {
          may_suspend_ = true;
          co_await pending;
        }
        if (protocol_ == nullptr) co_return;
      }
      through.frames.clear();
      std::swap(through.frames, through.next);
      for (bytes& frame : through.frames) make_length_true(frame, through.way);
    }
  } catch (...) {
    through.frames.clear();
    through.next.clear();
    through.failure = to_error(std::current_exception(), errc::failed, "a stage threw");
  }
}

void stage_chain::make_length_true(bytes& frame, direction way) const {
  if (frame.size() > max_frame_size_)
    throw failure(errc::too_large,
                  fmt::format("a stage made a frame of {} bytes, over the limit of {} (max_frame_size)", frame.size(),
                              max_frame_size_));
  const bool is_request = (way == direction::inbound) == (incoming_ == frame_kind::request);
  const frame_kind kind = is_request ? frame_kind::request : frame_kind::reply;
  // Others may share the frame, so the field is tried on a copy of the header first.
  const std::string_view before = frame.view().substr(0, protocol_->traits().header_of(kind));
  std::array<char, head_limit> after;
  copy_bytes(after.data(), before);
  protocol_->seal({after.data(), before.size()}, frame.size(), kind);
  if (std::string_view(after.data(), before.size()) == before) return;
  if (!bytes_access::sole_owner(frame)) frame = frame.view();
  std::copy_n(after.begin(), before.size(), bytes_access::writable(frame));
}

}  // namespace ringmux::detail

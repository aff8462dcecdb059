#include "client/endpoint.hpp"

#include <algorithm>
#include <cmath>

#include "client/shard.hpp"
#include "net/dial.hpp"

namespace ringmux::detail {
namespace {

/// A send costs as much as a hundred small calls, so a channel is filled this far before the next is used. Beyond it,
/// a second channel lets client and server work at the same time.
constexpr std::size_t fill_load = std::size_t{32} << 10;

}  // namespace

endpoint::endpoint(shard& owner, const address& target) noexcept
    : shard_(owner), target_(target), backing_off_(*this, owner.core().timers()) {}

shard_channel* endpoint::choose_again() noexcept {
  const bool filling = shard_.options().spread == spread::fill;
  chosen_ = filling ? first_with_little_load() : least_loaded_of_next_few();
  const std::size_t light = filling ? fill_load : 1;
  const bool is_light = chosen_ != nullptr && chosen_->load() < light;
  if (!is_light) open_another();
  if (chosen_ != nullptr) chosen_until_ = is_light ? light : chosen_->load() + light;
  return chosen_;
}

/// Or else the least loaded.
shard_channel* endpoint::first_with_little_load() noexcept {
  shard_channel* least = nullptr;
  for (const auto& channel : channels_) {
    if (!channel->has_room()) continue;
    if (channel->load() < fill_load) return channel.get();
    if (least == nullptr || channel->load() < least->load()) least = channel.get();
  }
  return least;
}

shard_channel* endpoint::least_loaded_of_next_few() noexcept {
  constexpr std::size_t few = 8;
  shard_channel* least = nullptr;
  ++rotation_;
  for (std::size_t step = 0; step < channels_.size() && (step < few || least == nullptr); ++step) {
    shard_channel& channel = *channels_[(rotation_ + step) % channels_.size()];
    if (channel.has_room() && (least == nullptr || channel.load() < least->load())) least = &channel;
  }
  return least;
}

void endpoint::ensure_connected() noexcept {
  if (connections_ == 0) open_another();
}

void endpoint::open_another() noexcept {
  if (connections_ >= shard_.options().channels || dialler_.busy() || backing_off_.armed() || stopped_) return;
  dialler_.start_soon(connect(), shard_.tasks());
}

task<> endpoint::connect() {
  result<stream_ptr> link = co_await dial(shard_.core(), target_, shard_.options().connect_timeout);
  const result<> opened = link ? open_channel(std::move(*link)) : result<>(link.error());
  wants_to_refill_ = !opened && connections_ == 0;
  if (opened) {
    refusal_.reset();
    shard_.on_connection_opened();
  } else {
    refusal_ = opened.error();
    back_off();
    shard_.on_refusal();
  }
}

result<> endpoint::open_channel(stream_ptr link) noexcept {
  try {
    auto vacant = std::ranges::find_if(channels_, [](const auto& channel) { return channel->is_closed(); });
    if (vacant == channels_.end()) vacant = channels_.insert(vacant, std::make_unique<shard_channel>(shard_, *this));
    (*vacant)->open(std::move(link));
  } catch (...) {
    return to_error(std::current_exception(), errc::failed, "making a connection's protocol or stages threw");
  }
  ++connections_;
  choose_afresh();
  return {};
}

void endpoint::on_closed(const closing& how) noexcept {
  --connections_;
  if (how.was_good) {
    failures_ = 0;
  } else if (!backing_off_.armed()) {
    back_off();
  }
  wants_to_refill_ = wants_to_refill_ || how.was_busy;
  if (how.was_busy) ensure_connected();
  shard_.on_connection_closed(how.cause);
}

void endpoint::back_off() noexcept {
  if (stopped_) return;
  const backoff& limits = shard_.options().backoff;
  constexpr std::uint32_t most_doublings = 62;
  const std::chrono::duration<double> doubled = std::chrono::duration<double>(limits.first) * std::exp2(failures_);
  failures_ = std::min(failures_ + 1, most_doublings);
  const std::int64_t full = std::min<duration>(doubled, limits.longest).count();
  const auto jitter =
      static_cast<std::int64_t>(shard_.core().io().random() % static_cast<std::uint64_t>((full / 2) + 1));
  backing_off_.set_after(std::chrono::nanoseconds(full - jitter));
}

void endpoint::on_backed_off() {
  if (wants_to_refill_) ensure_connected();
  shard_.advance_soon();
}

void endpoint::for_each_channel(function_ref<void(shard_channel&)> visit) {
  for (const auto& channel : channels_) visit(*channel);
}

void endpoint::stop_dialling() noexcept {
  stopped_ = true;
  dialler_.cancel();
  backing_off_.cancel();
}

}  // namespace ringmux::detail

#include "client/endpoint.hpp"

#include <algorithm>
#include <cmath>

#include "client/key_hash.hpp"
#include "client/shard.hpp"
#include "net/dial.hpp"
#include "net/tls_stream.hpp"

namespace ringmux::detail {
namespace {

/// A send costs as much as a hundred small calls, so one channel is filled this far. Beyond it, a second lets client
/// and server work at the same time, as a second endpoint does too. Any more only make the sends smaller, until the
/// load is much greater.
constexpr std::size_t fill_load = std::size_t{32} << 10;
constexpr std::size_t load_per_further_channel = std::size_t{512} << 10;

}  // namespace

endpoint::endpoint(shard& owner, destination target)
    : shard_(owner), target_(std::move(target)), hash_(hash_of(name())), backing_off_(*this, owner.core().timers()) {}

endpoint_stats endpoint::stats() const {
  return {counters_.read(),
          std::string(name()),
          counters_.reconnects.get(),
          counters_.late_replies.get(),
          counters_.stray_replies.get(),
          counters_.dropped_pushes.get(),
          counters_.retries.get(),
          counters_.hedges.get(),
          counters_.ejections.get()};
}

shard_channel* endpoint::choose_again() noexcept {
  if (shard_.options().spread == spread::fill) return chosen_ = choose_to_fill();
  shard_channel* const least = least_loaded_of_next_few();
  if (least == nullptr || least->load() > 0) open_another();
  return least;
}

/// Shares the load evenly among as many channels as it fills. Calls that replies lead to stay on those replies'
/// channel if they can, so that one batch in becomes one batch out.
shard_channel* endpoint::choose_to_fill() noexcept {
  std::size_t total = 0;
  for (const auto& channel : channels_) total += channel->load();
  const std::size_t wanted =
      (total < fill_load || shard_.has_several_endpoints() ? 1 : 2) + (total / load_per_further_channel);
  const std::size_t share = total / std::clamp<std::size_t>(connections_, 1, wanted);
  chosen_until_ = std::max(fill_load, share + (share / 8));

  shard_channel* best = nullptr;
  std::size_t rank = 0;
  for (const auto& channel : channels_) {
    if (!channel->has_room()) continue;
    if (best == nullptr || (best->load() >= chosen_until_ && channel->load() < best->load())) best = channel.get();
    if (++rank <= wanted && channel.get() == last_to_reply_ && channel->load() < chosen_until_) best = channel.get();
    if (rank >= wanted && best->load() < chosen_until_) break;
  }
  if (best == nullptr || wanted > connections_) open_another();
  return best;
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
  if (dialler_.busy() || backing_off_.armed() || stopped_) return;
  // One that is past its age may wait long for its last call, so its replacement does not wait for it.
  const std::size_t most = shard_.options().channels;
  const auto aged = static_cast<std::size_t>(std::ranges::count_if(channels_, &shard_channel::is_past_its_age));
  if (connections_ >= most + std::min(aged, most)) return;
  dialler_.start_soon(connect(), shard_.tasks());
}

task<> endpoint::connect() {
  const result<> opened = co_await open_channel();
  wants_to_refill_ = !opened && connections_ == 0;
  if (opened) {
    refusal_.reset();
    shard_.on_connection_opened();
  } else {
    // Kept only while it is being tried again, or it could fail a call long after it had ceased to be true.
    if (wants_to_refill_) refusal_ = opened.error();
    back_off();
    shard_.on_refusal();
  }
}

task<result<>> endpoint::open_channel() {
  result<stream_ptr> link = co_await dial(shard_.core(), target_.where, shard_.options().connect_timeout);
  if (link && target_.security)
    link = co_await secure_as_client(shard_.core(), std::move(*link), target_.security, target_.where,
                                     shard_.options().handshake_timeout);
  if (!link) co_return link.error();
  auto vacant = std::ranges::find_if(channels_, [](const auto& channel) { return channel->is_closed(); });
  if (vacant == channels_.end()) vacant = channels_.insert(vacant, std::make_unique<shard_channel>(shard_, *this));
  shard_channel& channel = **vacant;
  try {
    channel.open(std::move(*link));
  } catch (...) {
    co_return to_error(std::current_exception(), errc::failed, "making a connection's protocol or stages threw");
  }
  co_return co_await channel.greet();
}

void endpoint::on_opened() noexcept {
  if (counters_.connections_closed.get() > counters_.reconnects.get()) counters_.reconnects.add();
  counters_.connections_opened.add();
  if (const auto& observer = shard_.options().observer) observer->on_connection_open(name());
  ++connections_;
  choose_afresh();
}

void endpoint::on_closed(const closing& how) noexcept {
  --connections_;
  counters_.connections_closed.add();
  if (const auto& observer = shard_.options().observer) observer->on_connection_close(name());
  if (how.was_good) {
    failures_ = 0;
  } else if (!backing_off_.armed()) {
    back_off();
  }
  wants_to_refill_ = wants_to_refill_ || how.was_busy;
  if (how.was_busy) ensure_connected();
  shard_.on_connection_closed(*this, how.cause);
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
  for (const auto& channel : channels_)
    if (channel->is_greeting()) channel->close(error(errc::cancelled, "the handshake was cancelled"));
  backing_off_.cancel();
}

}  // namespace ringmux::detail

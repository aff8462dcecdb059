// Keeping a balancer's endpoints the same as the directory's, or as the addresses of a name.
#include <algorithm>
#include <ringmux/reactor/sleep.hpp>
#include <unordered_map>

#include "client/balancer.hpp"
#include "client/shard.hpp"
#include "net/resolve.hpp"

namespace ringmux::detail {

balancer::balancer(shard& owner) : shard_(owner), impatience_(*this, owner.core().timers()) {}

std::string balancer::name() const { return shard_.settings().servers.get()->description; }

void balancer::reload() {
  if (stopped_) return;
  const std::shared_ptr<const roster> before = std::exchange(roster_, shard_.settings().servers.get());
  random_ = shard_.core().io().random();
  name_follower_.cancel();
  no_members_.reset();
  if (roster_->is_name) {
    if (before && (!before->is_name || before->description != roster_->description)) set_members({});
    return note_use();
  }
  if (roster_->destinations.empty())
    no_members_ = std::make_unique<error>(errc::unreachable, "the pool has no endpoints");
  set_members(roster_->destinations);
}

void balancer::set_members(const std::vector<destination>& wanted) {
  shard_.recall_keyed();
  std::unordered_map<std::string_view, const destination*> missing;
  for (const destination& each : wanted) missing.emplace(each.where.text, &each);
  std::vector<std::unique_ptr<endpoint>> members;
  std::vector<std::unique_ptr<endpoint>> removed;
  {
    const std::scoped_lock lock(mutex_);
    for (std::size_t i = 0; i < endpoints_.size(); ++i) {
      const auto found = i < members_ ? missing.find(endpoints_[i]->name()) : missing.end();
      const bool stays = found != missing.end() && endpoints_[i]->leads_to(*found->second);
      if (stays) missing.erase(found);
      (stays ? members : removed).push_back(std::move(endpoints_[i]));
    }
    for (const destination& each : wanted)
      if (missing.erase(each.where.text) != 0) members.push_back(std::make_unique<endpoint>(shard_, each));
    members_ = members.size();
    std::ranges::move(removed, std::back_inserter(members));
    endpoints_ = std::move(members);
  }
  only_ = members_ == 1 && !roster_->is_name ? endpoints_.front().get() : nullptr;
  on_change();
  for (const auto& leaving : std::span(endpoints_).subspan(members_)) {
    leaving->stop_dialling();
    leaving->for_each_channel([](shard_channel& channel) { channel.retire(); });
  }
  shard_.on_refusal();
}

void balancer::sweep() noexcept {
  const std::scoped_lock lock(mutex_);
  for (std::size_t i = endpoints_.size(); i-- > members_;) {
    if (endpoints_[i]->connections() > 0) continue;
    if (!of_the_removed_) of_the_removed_ = std::make_unique<endpoint_stats>();
    of_the_removed_->add(endpoints_[i]->stats());
    std::swap(endpoints_[i], endpoints_.back());
    endpoints_.pop_back();
  }
}

void balancer::note_use() noexcept {
  used_ = true;
  if (roster_->is_name && !name_follower_.busy() && !stopped_) [[unlikely]]
    name_follower_.start_soon(follow_name(roster_), shard_.tasks());
}

/// Ends when a whole period has passed without use, so that an idle pool sleeps.
task<> balancer::follow_name(std::shared_ptr<const roster> followed) {
  const destination& named = followed->destinations.front();
  const duration soonest = std::min<duration>(followed->refresh, shard_.options().backoff.longest);
  while (std::exchange(used_, false)) {
    const result<socket_addresses> found = co_await resolve(shard_.core().set(), named.where);
    if (found) {
      std::vector<destination> each(found->size(), named);
      for (std::size_t i = 0; i < each.size(); ++i) {
        each[i].where.literal = (*found)[i];
        each[i].where.text = to_string((*found)[i]);
      }
      no_members_.reset();
      set_members(each);
    } else {
      no_members_ = std::make_unique<error>(errc::unreachable,
                                            fmt::format("cannot look up {}: {}", named.where.host, found.error()));
      shard_.on_refusal();
    }
    const time_point due = later(now(), followed->refresh);
    do {
      co_await sleep(soonest);
    } while (now() < due && refusal() == nullptr);
    used_ = used_ || shard_.has_waiters();
  }
  no_members_.reset();  // it would be stale by the next call
}

std::size_t balancer::connections() const noexcept {
  std::size_t total = 0;
  for (const auto& each : endpoints_) total += each->connections();
  return total;
}

void balancer::for_each_endpoint(function_ref<void(endpoint&)> visit) {
  for (const auto& each : endpoints_) visit(*each);
}

void balancer::for_each_channel(function_ref<void(shard_channel&)> visit) {
  for (const auto& each : endpoints_) each->for_each_channel(visit);
}

void balancer::stop_dialling() noexcept {
  stopped_ = true;
  impatience_.cancel();
  name_follower_.cancel();
  for (const auto& each : endpoints_) each->stop_dialling();
}

void balancer::keep_only_connected() noexcept {
  stop_dialling();
  for (const auto& each : endpoints_)
    if (each->connections() > 0) only_ = each.get();
}

void balancer::add_stats_to(client_stats& total) const {
  const std::scoped_lock lock(mutex_);
  if (of_the_removed_) total.elsewhere.add(*of_the_removed_);
  for (const auto& each : endpoints_) total.endpoints.push_back(each->stats());
}

}  // namespace ringmux::detail

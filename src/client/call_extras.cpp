#include "client/call_extras.hpp"

#include <ringmux/reactor/sleep.hpp>

#include "client/endpoint.hpp"
#include "client/repeater.hpp"

namespace ringmux::detail {

void extras_deleter::operator()(call_extras* extras) const noexcept { std::default_delete<call_extras>()(extras); }

call_extras& call_extras::of(pending_call& request) {
  if (!request.extras) request.extras.reset(std::make_unique<call_extras>(request).release());
  return *request.extras;
}

void call_extras::begin_observing(observer& watcher) noexcept {
  observed = true;
  started = now();
  token = watcher.on_call_start();
}

void call_extras::end_observing(observer& watcher, const error* failure) const noexcept {
  const pending_call::binding* bound = call.bound();
  watcher.on_call_end({.token = token,
                       .peer = bound != nullptr ? bound->channel->server().name() : "",
                       .started = started,
                       .ended = now(),
                       .attempts = attempts,
                       .failure = failure});
}

void call_extras::expire() noexcept { repeated_by->hedge(call); }

}  // namespace ringmux::detail

#include "net/resolve.hpp"

#include <ringmux/core/promise.hpp>

namespace ringmux::detail {

future<result<socket_addresses>> resolve(reactor_set& reactors, const address& target) {
  promise<result<socket_addresses>> answer;
  future<result<socket_addresses>> found = answer.get_future();
  if (target.literal) {
    answer.set_value(socket_addresses{*target.literal});
    return found;
  }
  auto look_up = [owner = reactors.shared_from_this(), name = target.host, port = target.port,
                  answer = std::move(answer)]() mutable { answer.set_value(owner->world().resolve(name, port)); };
  auto work = std::make_unique<function_job<decltype(look_up)>>(std::move(look_up));
  reactors.world().run_on_worker(*work, host::errand::name_lookup);
  (void)work.release();  // NOLINT(bugprone-unused-return-value): it frees itself when it has run
  return found;
}

}  // namespace ringmux::detail

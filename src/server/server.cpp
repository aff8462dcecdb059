#include <ringmux/server/server.hpp>

#include "server/server_engine.hpp"

namespace ringmux {

server::server(const runtime* host, std::string_view address, const server_options& options,
               std::unique_ptr<detail::format> protocol, detail::handler_copier copy_handler)
    : engine_(std::make_shared<detail::server_engine>(detail::reactor_set::of(host, "serve without a runtime argument"),
                                                      detail::server_settings{options, std::move(protocol)},
                                                      copy_handler)) {
  engine_->listen(address);
}

server& server::operator=(server&& other) noexcept {
  server old(std::move(other));
  std::swap(engine_, old.engine_);
  return *this;
}

server::~server() {
  if (engine_) engine_->stop();
}

detail::server_engine& server::engine() const {
  if (!engine_) detail::throw_already_used("server");
  return *engine_;
}

std::string server::address() const { return engine().address(); }
future<result<>> server::drain(duration time_limit) const { return engine().drain(time_limit); }
std::size_t server::connections() const { return engine().connections(); }

}  // namespace ringmux

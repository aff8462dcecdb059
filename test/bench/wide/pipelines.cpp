// Stages that do nothing, so that what is timed is the way through them.
#include "series.hpp"
#include "workload.hpp"

namespace wide {
namespace {

struct pass_on {
  static bytes outbound(bytes frame) { return frame; }
  static bytes inbound(bytes frame) { return frame; }
};

struct pass_on_later {
  static task<bytes> outbound(bytes frame) {
    co_await ringmux::yield();
    co_return frame;
  }
  static task<bytes> inbound(bytes frame) { return outbound(std::move(frame)); }
};

template <class Stage>
cost client_stages(rig& on, const Stage& stage, load shape, std::size_t count = 1) {
  return time_pool(on, echo_server(on.server), shape, {.pipeline = ringmux::pipeline(count, stage)});
}

cost server_stages(rig& on, load shape, std::size_t count = 1) {
  return time_pool(on, echo_server(on.server, any_port, {.pipeline = ringmux::pipeline(count, pass_on{})}), shape);
}

cost offloaded(rig& on, load shape) { return client_stages(on, ringmux::offload{pass_on{}}, shape); }

}  // namespace

std::vector<series> pipeline_series() {
  const axis lengths{"stages", {0, 1, 5}};
  return {
      {"pipeline/client", lengths, [](rig& on, std::size_t n) { return client_stages(on, pass_on{}, {}, n); }},
      {"pipeline/server", lengths, [](rig& on, std::size_t n) { return server_stages(on, {}, n); }},
      {"pipeline/size", sizes(), [](rig& on, std::size_t n) { return client_stages(on, pass_on{}, of_size(n)); }},
      {"pipeline/crowd", crowds(), [](rig& on, std::size_t n) { return client_stages(on, pass_on{}, {n}); }},
      {"pipeline/suspend", crowds(), [](rig& on, std::size_t n) { return client_stages(on, pass_on_later{}, {n}); }},
      {"pipeline/offload", crowds(), [](rig& on, std::size_t n) { return offloaded(on, {n}); }},
  };
}

}  // namespace wide

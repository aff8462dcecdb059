#include "bad_server.hpp"

#include <atomic>
#include <memory>
#include <random>
#include <utility>

namespace ringmux::load {
namespace {

// Long enough for later requests to overtake one, and for two pieces to arrive apart.
constexpr std::chrono::milliseconds held_back{10};
constexpr std::chrono::milliseconds between_pieces{1};

/// ringmux would see to it that each request gets one whole reply, so these go out as pushes of raw bytes.
struct raw_frames {
  static constexpr auto matching = ringmux::matching::none;

  length_field field;

  [[nodiscard]] cut cut_frame(std::string_view held) const { return cut_by_length(field, held); }
};

/// What befalls one request.
struct fate {
  std::chrono::nanoseconds delay{};
  bool reorder = false;
  bool drop = false;
  bool duplicate = false;
  bool split = false;
  bool reset = false;
  /// Where a reply is split or broken off, from 0 to 1.
  double place = 0;
};

struct connection_state {
  std::mt19937_64 random;
  /// Ends when the last reply that has joined the queue is out.
  future<void> last_in_queue;
  bool broken = false;
};

fate draw_fate(const fault_settings& faults, std::mt19937_64& random) {
  // The standard's distributions differ between libraries, and a seed should mean the same everywhere.
  const auto draw = [&random] { return static_cast<double>(random() >> 11) / 0x1p53; };
  return {.delay = faults.least_delay +
                   std::chrono::round<std::chrono::nanoseconds>((faults.most_delay - faults.least_delay) * draw()),
          .reorder = draw() < faults.reorder,
          .drop = draw() < faults.drop,
          .duplicate = draw() < faults.duplicate,
          .split = draw() < faults.split,
          .reset = draw() < faults.reset,
          .place = draw()};
}

task<> write_reply(const peer& client, const bytes& reply, fate how) {
  const auto first = 1 + static_cast<std::size_t>(how.place * static_cast<double>(reply.size() - 1));
  std::size_t sent = 0;
  if ((how.split || how.reset) && first < reply.size()) {
    sent = first;
    const bytes piece = reply.slice(0, sent);
    (void)co_await client.push(piece);  // a client that has left is no news here
    co_await sleep(between_pieces);
  }
  if (how.reset) {
    client.state<connection_state>().broken = true;
    client.reset();
    co_return;
  }
  const bytes rest = reply.slice(sent, reply.size() - sent);
  (void)co_await client.push(rest);
  if (how.duplicate) (void)co_await client.push(reply);
}

task<> answer(bytes request, peer client, fate how) {
  if (how.drop && !how.reset) co_return;
  const time_point due = now() + how.delay;
  if (how.reorder) co_await sleep_until(due + held_back);

  // Replies leave in the order in which they come by here, so that no piece of one lands inside another.
  auto& state = client.state<connection_state>();
  promise<> out;
  future<void> ahead = std::exchange(state.last_in_queue, out.get_future());
  if (ahead.valid()) co_await ahead;
  if (due > now()) co_await sleep_until(due);
  if (!state.broken) co_await write_reply(client, request, how);
  out.set_value();
}

}  // namespace

server serve_badly(const serve_settings& settings, server_options options) {
  options.protocol = raw_frames{settings.length.value_or(seq::length)};
  options.max_queued_bytes = 2 * options.max_frame_size;
  options.on_open = [seed = settings.faults.seed,
                     opened = std::make_shared<std::atomic<std::uint64_t>>()](const peer& client) {
    std::seed_seq seeds{seed, seed >> 32, opened->fetch_add(1)};
    client.state<connection_state>().random.seed(seeds);
  };
  const auto handler = [faults = settings.faults](bytes request, const peer& client) {
    return answer(std::move(request), client, draw_fate(faults, client.state<connection_state>().random));
  };
  return serve<raw_frames>(settings.address, handler, options);
}

}  // namespace ringmux::load

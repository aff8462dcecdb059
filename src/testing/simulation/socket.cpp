#include "testing/simulation/socket.hpp"

#include <system_error>

namespace ringmux::detail::simulated {
namespace {

/// About when Linux stops retransmitting, with the default tcp_retries2.
constexpr std::chrono::minutes retransmission_limit{15};

/// The cuts that matter most are those inside a frame's header.
constexpr std::size_t header_size = 16;

}  // namespace

socket_pair::socket_pair(route& taken, std::uint64_t number, const socket_address& from, const socket_address& to)
    : way(taken),
      client(*this, fmt::format("client-{}", number), from),
      server(*this, fmt::format("server-{}", number), to) {}

void socket_pair::review() {
  if (!vanished && !way.suffers(fault::partition)) {
    cut_since.reset();
  } else if (!cut_since) {
    cut_since = way.time().now();
  }
  client.review();
  server.review();
}

socket& socket::peer() const noexcept { return this == &pair_.client ? pair_.server : pair_.client; }
socket_ptr socket::shared() { return {pair_.shared_from_this(), this}; }

void socket::notify() const noexcept {
  if (observer_ != nullptr) observer_->on_change();
}

void socket::review() {
  transmit_soon();
  watch_silence();
  notify();
}

void socket::establish() {
  pair_.way.time().note(name_, "is connected");
  established_ = true;
  notify();
}

void socket::fail(int error) {
  if (error_ != 0) return;
  pair_.way.time().note(name_, "fails: " + std::generic_category().message(error));
  error_ = error;
  if (!reset_sent_) discard_output();
  notify();
}

void socket::close() {
  pair_.way.time().note(name_, "closes");
  closed_ = true;
  observer_ = nullptr;
  if (!inbox_.empty()) send_reset();  // as Linux does
  end_output();
}

void socket::abort() {
  send_reset();
  close();
}

std::size_t socket::write(std::string_view data) {
  timeline& time = pair_.way.time();
  const testing::network_conditions& conditions = pair_.way.conditions;
  data = data.substr(0, conditions.socket_buffer - std::min(outbox_bytes_, conditions.socket_buffer));
  if (!data.empty()) time.note(name_, "writes", data);
  for (std::string_view rest = data; !rest.empty();) {
    std::size_t size = rest.size();
    if (time.chance(conditions.split_chance)) size = time.between(1, time.chance(0.5) ? size : header_size);
    send(segment::kind::data, rest.substr(0, size));
    rest.remove_prefix(std::min(size, rest.size()));
  }
  return data.size();
}

void socket::end_output() {
  if (write_error() == 0 && !reset_sent_ && pair_.server.established_) send(segment::kind::end);
  output_ended_ = true;
}

void socket::send_reset() {
  if (std::exchange(reset_sent_, true)) return;
  discard_output();
  send(segment::kind::reset);
}

void socket::discard_output() noexcept {
  lost_output_ = !all_acknowledged();
  outbox_.clear();
  outbox_bytes_ = 0;
}

void socket::send(segment::kind what, std::string_view data) {
  timeline& time = pair_.way.time();
  outbox_.push_back({what, time.in(pair_.way.delay()), std::string(data)});
  outbox_bytes_ += data.size();
  transmit_soon();
  if (outbox_.size() > 1) return;
  asking_since_ = time.now();
  watch_silence();
}

void socket::transmit_soon() {
  if (outbox_.empty() || pair_.cut_since || std::exchange(transmitting_, true)) return;
  // What was held up needs to cross the network again.
  timeline& time = pair_.way.time();
  const time_point due = outbox_.front().due;
  time.at(due >= time.now() ? due : time.in(pair_.way.delay()), [self = shared()] { self->transmit(); });
}

void socket::transmit() {
  transmitting_ = false;
  const time_point now = pair_.way.time().now();
  notify();
  while (!outbox_.empty() && !pair_.cut_since && outbox_.front().due <= now) {
    segment& first = outbox_.front();
    const std::size_t size = first.data.size();
    const bool whole = peer().receive(first);
    outbox_bytes_ -= size - first.data.size();
    if (!whole) return;
    outbox_.pop_front();
  }
  transmit_soon();
}

/// Takes what fits out of `arriving`. True if that was all of it.
bool socket::receive(segment& arriving) {
  notify();
  if (arriving.what == segment::kind::reset) {
    reset_sent_ = true;  // a reset is never answered
    discard_output();
    fail(ECONNRESET);
    return true;
  }
  if (error_ != 0 || (closed_ && arriving.what == segment::kind::data)) {
    send_reset();
    return false;
  }
  input_ended_ = arriving.what == segment::kind::end;
  const std::size_t buffer = pair_.way.conditions.socket_buffer;
  const std::size_t room = buffer - std::min(inbox_.size(), buffer);
  inbox_.append(arriving.data, 0, room);
  arriving.data.erase(0, room);
  return arriving.data.empty();
}

std::string_view socket::readable() const noexcept {
  return this == &pair_.server && pair_.way.suffers(fault::stall) ? std::string_view() : inbox_;
}

void socket::consume(std::size_t count) {
  pair_.way.time().note(name_, "reads", readable().substr(0, count));
  inbox_.erase(0, count);
  peer().transmit_soon();
}

std::optional<int> socket::end_of_input() const noexcept {
  if (!inbox_.empty() || (!input_ended_ && error_ == 0)) return std::nullopt;
  return input_ended_ ? 0 : error_;
}

void socket::keep_alive(duration timeout) {
  keep_alive_ = timeout;
  watch_silence();
}

duration socket::unanswered_for() const noexcept {
  if (!pair_.cut_since || outbox_.empty()) return {};
  return pair_.way.time().now() - *pair_.cut_since;
}

void socket::watch_silence() {
  if (!pair_.cut_since || !established_ || closed_ || error_ != 0) return;
  // As in Linux, keep-alive probes are sent only while nothing else is waiting to be acknowledged.
  const time_point give_up = outbox_.empty() ? later(*pair_.cut_since, keep_alive_)
                                             : later(std::max(*pair_.cut_since, asking_since_), retransmission_limit);
  timeline& time = pair_.way.time();
  if (give_up > time.now()) {
    return time.at(give_up, [weak = std::weak_ptr(shared())] {
      if (const socket_ptr self = weak.lock()) self->watch_silence();
    });
  }
  fail(ETIMEDOUT);
  send_reset();  // the answer to whatever the peer tries once the way is clear
}

}  // namespace ringmux::detail::simulated

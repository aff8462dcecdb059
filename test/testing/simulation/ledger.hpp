// What the callers and the server of a random run saw of each request, and the promises that must hold between them.
#pragma once

#include <algorithm>
#include <charconv>
#include <map>
#include <ringmux/ringmux.hpp>
#include <string>
#include <vector>

class ledger {
 public:
  using serial = std::size_t;

  /// What the server keeps for each connection.
  struct connection {
    std::size_t unanswered = 0;
    std::size_t handlers = 0;
    std::optional<serial> latest;
    bool greeted = false;
  };

  /// A request's body starts with its serial number, and no two have the same bytes after that.
  [[nodiscard]] serial open(bool is_call, std::size_t size, ringmux::duration timeout) {
    entries_.push_back(
        {.is_call = is_call, .size = size, .made = ringmux::now(), .deadline = ringmux::now() + timeout});
    return entries_.size() - 1;
  }

  [[nodiscard]] bool is_call(serial number) const { return entries_.at(number).is_call; }
  [[nodiscard]] std::string request(serial number) const { return body(number, '?'); }
  [[nodiscard]] std::string reply(serial number) const { return body(number, '!'); }

  [[nodiscard]] serial on_seen(const ringmux::bytes& received) {
    serial number = 0;
    std::from_chars(received.data(), received.data() + received.size(), number);
    const bool known = number < entries_.size() && received == request(number);
    expect(known, "the server got a request that nobody made", number);
    if (!known) return 0;
    expect(!std::exchange(entries_[number].seen, true), "a request ran twice", number);
    return number;
  }

  template <class T>
  void on_ended(serial number, const ringmux::result<T>& outcome) {
    entry& ended = entries_.at(number);
    const ringmux::time_point now = ringmux::now();
    expect(!std::exchange(ended.ended, now), "a call ended twice", number);
    // Calls from other threads share timers, at the price of a thousandth of their timeout.
    const ringmux::time_point latest = ended.deadline + ((ended.deadline - ended.made) / 1000);
    expect(now <= std::max(latest, paused_until_) + slack, "a call ended after its deadline", number);
    if (outcome) {
      if constexpr (!std::is_void_v<T>) expect(*outcome == reply(number), "a call got a wrong reply", number);
      ++outcomes_["ok"];
      return;
    }
    const ringmux::errc kind = outcome.error().kind();
    ++outcomes_[to_string(kind)];
    ended.said_unsent = !outcome.error().maybe_sent();
    expect(kind != ringmux::errc::timed_out || now >= ended.deadline, "a call timed out early", number);
    expect(kind <= ringmux::errc::cancelled,
           "a call failed in a way that no fault explains: " + outcome.error().message(), number);
  }

  /// No deadline can be kept while the callers' process is paused.
  void excuse_until(ringmux::time_point end) { paused_until_ = std::max(paused_until_, end); }

  void expect(bool holds, std::string_view otherwise, std::optional<serial> number = {}) {
    if (holds || !violation_.empty()) return;
    violation_ = number ? fmt::format("{} (request {})", otherwise, *number) : std::string(otherwise);
  }

  void throw_if_violated() const {
    if (!violation_.empty()) throw std::runtime_error(violation_);
  }

  /// Once nothing is on its way any more.
  void close(std::size_t most_pending_calls) {
    std::vector<std::pair<ringmux::time_point, int>> changes;
    for (serial number = 0; number < entries_.size(); ++number) {
      const entry& each = entries_[number];
      expect(each.ended.has_value(), "a call never ended", number);
      expect(!each.said_unsent || !each.seen, "the server saw a request that was reported as unsent", number);
      if (!each.is_call || !each.ended || *each.ended - slack <= each.made) continue;
      changes.emplace_back(each.made, 1);
      changes.emplace_back(*each.ended - slack, -1);
    }
    std::ranges::sort(changes);
    std::size_t pending = 0;
    for (const auto& [when, change] : changes) {
      pending += static_cast<std::size_t>(change);
      // A pause can come between a call's end and its caller's hearing of it.
      expect(pending <= most_pending_calls || paused_until_ != ringmux::time_point{},
             "the client held more calls than its bounds allow");
    }
    throw_if_violated();
  }

  [[nodiscard]] const std::map<std::string_view, std::size_t>& outcomes() const noexcept { return outcomes_; }

 private:
  /// For an outcome to get from one simulated core to another.
  static constexpr std::chrono::microseconds slack{500};

  struct entry {
    bool is_call;
    std::size_t size;
    ringmux::time_point made;
    ringmux::time_point deadline;
    std::optional<ringmux::time_point> ended{};
    bool said_unsent = false;
    bool seen = false;
  };

  [[nodiscard]] std::string body(serial number, char mark) const {
    std::string text = fmt::format("{}{}", number, mark);
    const std::size_t size = std::max(entries_.at(number).size, text.size());
    while (text.size() < size) text += text;
    text.resize(size);
    return text;
  }

  std::vector<entry> entries_;
  std::map<std::string_view, std::size_t> outcomes_;
  ringmux::time_point paused_until_;
  std::string violation_;
};

// Redis, in RESP2 or RESP3, for clients.
#pragma once

#include <list>
#include <ringmux/core/result.hpp>
#include <ringmux/core/task.hpp>
#include <ringmux/protocols/redis/command.hpp>
#include <ringmux/protocols/redis/value.hpp>
#include <ringmux/wire/writer.hpp>
#include <string>
#include <type_traits>

namespace ringmux {

template <class Protocol>
class handshake;

namespace resp {

/// Finds where each reply ends, looking at every byte at most once.
class cutter {
 public:
  [[nodiscard]] cut cut_frame(std::string_view held);

 private:
  std::size_t position_ = 0;  // of the first element that is not yet accounted for
  std::size_t searched_ = 0;  // its first line does not end before here
  std::uint64_t missing_ = 1;
  bool opened_ = false;  // the outermost value has begun, past any attributes
};

/// Tells pushes from replies. RESP2 has no mark for them, so that takes knowing whether the connection is subscribed.
class subscriptions {
 public:
  void on_request(std::string_view head);
  /// Sees each frame once. Throws a `failure` if a transaction has queued a command that subscribes.
  [[nodiscard]] bool is_push(std::string_view frame);

 private:
  /// A command that subscribes or unsubscribes, and may be unanswered.
  struct request {
    std::string name;
    std::string channel_start;
    std::size_t channel_size = 0;
    /// The number of its reply. That comes sooner if an earlier request never left.
    std::uint64_t due = 0;
    bool in_transaction = false;
    bool confirmed = false;
  };

  [[nodiscard]] bool examine(std::string_view frame);
  [[nodiscard]] bool confirm(std::string_view kind, std::string_view channel) noexcept;

  std::list<request> asked_;
  std::uint64_t requests_ = 0;
  std::uint64_t replies_ = 0;
  bool in_transaction_ = false;
  bool to_channels_ = false;
  bool to_shard_channels_ = false;
};

/// For the protocol's own use.
struct connection_state {
  resp::cutter cutter;
  resp::subscriptions subscriptions;
};

}  // namespace resp

/// `co_await pool.call(redis::command("GET", key))` gives a `redis::value`; an error reply fails the call as
/// `rejected`. The settings are applied to each new connection: `{.protocol = redis{.password = "..."}}`.
struct redis {
  using command = resp::command;
  template <class Reply>
  using typed = resp::typed<Reply>;
  using value = resp::value;
  using type = resp::type;
  using message = resp::message;

  /// 2, or 3 for Redis 6 and later.
  int version = 2;
  std::string user{};
  std::string password{};
  std::int64_t database = 0;
  std::string client_name{};
  resp::connection_state state{};

  static constexpr auto matching = ringmux::matching::by_order;

  [[nodiscard]] cut cut_frame(std::string_view held) { return state.cutter.cut_frame(held); }
  [[nodiscard]] bool is_push(std::string_view frame) { return state.subscriptions.is_push(frame); }
  void on_request(std::string_view head) { state.subscriptions.on_request(head); }
  [[nodiscard]] static bool is_answered(std::string_view /*head*/) noexcept { return true; }

  [[nodiscard]] bool wants_handshake() const noexcept;
  task<> handshake(ringmux::handshake<redis>& link) const;
  [[nodiscard]] static command heartbeat() { return command("PING"); }

  [[nodiscard]] static std::string_view needs_lease(const command& request) noexcept {
    if (request.effect_on_connection() == command::effect::blocks) return "the command blocks its connection";
    if (request.effect_on_connection() == command::effect::changes_state ||
        request.effect_on_connection() == command::effect::subscribes)
      return "the command changes its connection's state";
    return {};
  }

  /// A new connection would lack what the command set up, and nothing would say so.
  [[nodiscard]] static bool lease_only(const command& request) noexcept {
    return request.effect_on_connection() == command::effect::changes_state;
  }

  template <class Request>
  static void encode_request(writer& out, const Request& request) {
    static_assert(std::derived_from<Request, command>, R"(a Redis request is a redis::command("NAME", arguments...))");
    if constexpr (std::derived_from<Request, command>) {
      if (request.effect_on_connection() >= command::effect::breaks_order) [[unlikely]]
        refuse(request);
      out.write(request.encoded());
    }
  }

  template <std::derived_from<command> Request, class Reply = typename Request::reply>
  static result<Reply> decode_reply(reader& in, std::type_identity<Request> /*request*/) {
    value reply = value::read(in);
    if (reply.type() == type::error) [[unlikely]]
      return error(errc::rejected, reply.text().view());
    if constexpr (std::same_as<Reply, value>) {
      return reply;
    } else if constexpr (std::is_void_v<Reply>) {
      return {};
    } else {
      return reply.as<Reply>();
    }
  }

 private:
  [[noreturn]] static void refuse(const command& request);
};

}  // namespace ringmux

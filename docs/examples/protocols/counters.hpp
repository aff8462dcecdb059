// The SDK that docs/your-own-protocol.md builds, for a service that keeps named counters.
#pragma once

#include <ringmux/ringmux.hpp>

namespace counters {

struct frames {
  static constexpr ringmux::length_field length{.offset = 0, .width = 4};
  static constexpr ringmux::id_field id{.offset = 4, .width = 2};
};

enum class code : std::uint8_t { ok = 0, login = 1, add = 2, refused = 255 };

struct total {
  std::int64_t value;

  void write(ringmux::writer& out) const { out.write(value); }
  static total read(ringmux::reader& in) { return {in.read<std::int64_t>()}; }
};

struct add {
  using reply = total;
  std::string_view name;
  std::int64_t amount;

  void write(ringmux::writer& out) const {
    out.write(code::add);
    out.write_unsigned(name.size(), 1);
    out.write(name);
    out.write(amount);
  }
};

struct login {
  using reply = total;  // always 0
  std::string_view token;

  void write(ringmux::writer& out) const {
    out.write(code::login);
    out.write(token);
  }
};

struct protocol : frames {
  static constexpr std::size_t body_offset = 6;

  template <class Request>
  static ringmux::result<total> decode_reply(ringmux::reader& in, std::type_identity<Request> /*request*/) {
    if (in.read<code>() != code::ok) return ringmux::error(ringmux::errc::rejected, in.peek());
    return total::read(in);
  }

  std::string token;

  ringmux::task<> handshake(ringmux::handshake<protocol>& link) const {
    const ringmux::result<total> welcome = co_await link.call(login{token});
    if (!welcome) throw ringmux::failure(welcome.error());
  }

  static void encode_reply(ringmux::writer& out, std::string_view /*request*/, const total& reply) {
    out.write(code::ok);
    reply.write(out);
  }

  static void encode_error(ringmux::writer& out, std::string_view /*request*/, const ringmux::error& cause) {
    out.write(code::refused);
    out.write(cause.cause());
  }
};

class client {
 public:
  client(const ringmux::runtime& runtime, std::string_view address, std::string token)
      : pool_(runtime, address, {.protocol = protocol{{}, std::move(token)}}) {}

  auto add(std::string_view name, std::int64_t amount) { return pool_.call(counters::add{name, amount}); }
  auto get(std::string_view name) { return add(name, 0); }

 private:
  ringmux::pool<protocol> pool_;
};

}  // namespace counters

#include <ringmux/protocols/memcached.hpp>

#include "protocols/coded_error.hpp"

namespace ringmux {
namespace {

using status = memcached::status;

constexpr std::string_view memcached_family = "memcached status";
constexpr std::uint8_t request_magic = 0x80;
constexpr std::uint8_t reply_magic = 0x81;
constexpr std::size_t longest_key = 250;
constexpr std::chrono::seconds longest_ttl = std::chrono::days(30);

/// As the expiry of an increment: fail if there is no such item.
constexpr std::uint32_t do_not_create = 0xffffffff;

enum class opcode : std::uint8_t {
  get = 0x00,
  set = 0x01,
  replace = 0x03,
  remove = 0x04,
  increment = 0x05,
  decrement = 0x06,
  noop = 0x0a,
  touch = 0x1c,
};

void write_header(writer& out, opcode operation, std::string_view key, std::uint8_t extras, std::uint64_t cas = 0) {
  // The server would close the connection, and so fail other calls too.
  if (operation != opcode::noop && (key.empty() || key.size() > longest_key))
    throw failure(key.empty() ? errc::failed : errc::too_large,
                  fmt::format("a memcached key has 1 to {} bytes, not {}", longest_key, key.size()));
  out.write(request_magic);
  out.write(operation);
  out.write(static_cast<std::uint16_t>(key.size()));
  out.write(extras);
  out.write_zeros(11);  // the data type, a reserved field, the length and the id
  out.write(cas);
}

std::uint32_t expiry_of(std::chrono::seconds ttl) {
  if (ttl.count() < 0 || ttl > longest_ttl)
    throw failure(errc::failed, fmt::format("a memcached ttl is 0 to {} seconds (30 days), not {}", longest_ttl.count(),
                                            ttl.count()));
  return static_cast<std::uint32_t>(ttl.count());
}

std::string_view name_of(status code) noexcept {
  switch (code) {
    case status::ok:
      return "no error";
    case status::not_found:
      return "key not found";
    case status::exists:
      return "key exists";
    case status::too_large:
      return "value too large";
    case status::invalid:
      return "invalid arguments";
    case status::not_stored:
      return "item not stored";
    case status::not_a_number:
      return "not a number";
    case status::unauthorized:
      return "authentication error";
    case status::unknown_command:
      return "unknown command";
    case status::out_of_memory:
      return "out of memory";
  }
  return "unknown";
}

struct reply_header {
  status outcome;
  std::uint64_t cas;
  std::string_view extras;
};

/// Leaves `in` at the value. The reply's operation must be from `first` to `last`.
reply_header read_header(reader& in, opcode first, opcode last) {
  const auto magic = in.read<std::uint8_t>();
  const auto operation = in.read<opcode>();
  if (magic != reply_magic || operation < first || operation > last)
    throw failure(errc::bad_frame, "the frame is not a memcached reply to this kind of request");
  const auto key_size = in.read<std::uint16_t>();
  const auto extras_size = in.read<std::uint8_t>();
  in.skip(1);
  const auto outcome = in.read<status>();
  in.skip(8);
  const auto cas = in.read<std::uint64_t>();
  const std::string_view extras = in.read_view(extras_size);
  in.skip(key_size);
  return {outcome, cas, extras};
}

error refusal(const reply_header& header, const reader& in) {
  constexpr std::size_t longest_text = 1024;
  return detail::make_coded_error(memcached_family, static_cast<std::int32_t>(header.outcome), name_of(header.outcome),
                                  in.peek().substr(0, longest_text));
}

result<bool> read_whether_found(reader& in, opcode operation) {
  const reply_header header = read_header(in, operation, operation);
  if (header.outcome != status::ok && header.outcome != status::not_found) return refusal(header, in);
  return header.outcome == status::ok;
}

}  // namespace

cut memcached::cut_frame(std::string_view held) {
  const auto magic = static_cast<std::uint8_t>(held.front());
  if (magic != reply_magic && magic != request_magic)
    throw failure(errc::bad_frame, "this is not memcached's binary protocol");
  return cut_by_length(length, held);
}

std::optional<status> memcached::status_of(const error& cause) noexcept {
  const std::optional<detail::coded_error> found = detail::read_coded_error(memcached_family, cause);
  return found ? std::optional(static_cast<status>(found->code)) : std::nullopt;
}

void memcached::get::write(writer& out) const {
  write_header(out, opcode::get, key, 0);
  out.write(key);
}

result<memcached::get::reply> memcached::get::read_reply(reader& in) {
  const reply_header header = read_header(in, opcode::get, opcode::get);
  if (header.outcome == status::not_found) return reply();
  if (header.outcome != status::ok) return refusal(header, in);
  if (header.extras.size() != 4) throw failure(errc::bad_frame, "a memcached item comes without its 4 bytes of flags");
  const auto flags = reader::of_view(header.extras).read<std::uint32_t>();
  return item{in.read_rest(), flags, header.cas};
}

void memcached::set::write(writer& out) const {
  // The server would heed only the cas, and overwrite the item.
  if (when == store::if_absent && cas != 0)
    throw failure(errc::failed, "a memcached set cannot have both if_absent and a cas, which needs the item to exist");
  write_header(out, static_cast<opcode>(when), key, 8, cas);
  out.write(flags);
  out.write(expiry_of(ttl));
  out.write(key);
  out.write(value);
}

result<std::uint64_t> memcached::set::read_reply(reader& in) {
  const reply_header header = read_header(in, opcode::set, opcode::replace);
  if (header.outcome != status::ok) return refusal(header, in);
  return header.cas;
}

void memcached::remove::write(writer& out) const {
  write_header(out, opcode::remove, key, 0);
  out.write(key);
}

result<bool> memcached::remove::read_reply(reader& in) { return read_whether_found(in, opcode::remove); }

void memcached::increment::write(writer& out) const {
  write_header(out, by < 0 ? opcode::decrement : opcode::increment, key, 20);
  const auto bits = static_cast<std::uint64_t>(by);
  out.write(by < 0 ? 0 - bits : bits);
  out.write(initial.value_or(0));
  out.write(initial ? expiry_of(ttl) : do_not_create);
  out.write(key);
}

result<memcached::increment::reply> memcached::increment::read_reply(reader& in) {
  const reply_header header = read_header(in, opcode::increment, opcode::decrement);
  if (header.outcome == status::not_found) return reply();
  if (header.outcome != status::ok) return refusal(header, in);
  return in.read<std::uint64_t>();
}

void memcached::touch::write(writer& out) const {
  write_header(out, opcode::touch, key, 4);
  out.write(expiry_of(ttl));
  out.write(key);
}

result<bool> memcached::touch::read_reply(reader& in) { return read_whether_found(in, opcode::touch); }

void memcached::noop::write(writer& out) { write_header(out, opcode::noop, {}, 0); }

result<> memcached::noop::read_reply(reader& in) {
  const reply_header header = read_header(in, opcode::noop, opcode::noop);
  if (header.outcome != status::ok) return refusal(header, in);
  return {};
}

}  // namespace ringmux

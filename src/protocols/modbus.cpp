#include <ringmux/protocols/modbus.hpp>

#include "protocols/coded_error.hpp"

namespace ringmux {
namespace {

using function = modbus::function;
using exception = modbus::exception;

constexpr std::string_view modbus_family = "Modbus exception";
constexpr std::size_t smallest_body = 2;   // the unit and the function
constexpr std::size_t largest_body = 254;  // the unit and the 253 bytes that a serial line can carry
constexpr std::size_t address_space = 65'536;
constexpr std::uint8_t exception_flag = 0x80;
constexpr std::uint16_t coil_on = 0xff00;

enum class action : std::uint8_t { unknown, read, write_one, write_many };

struct function_traits {
  action does = action::unknown;
  bool bits = false;
  std::size_t most = 0;

  [[nodiscard]] std::size_t bytes_for(std::size_t count) const noexcept { return bits ? (count + 7) / 8 : 2 * count; }
};

function_traits traits_of(function code) noexcept {
  switch (code) {
    case function::read_coils:
    case function::read_discrete_inputs:
      return {action::read, true, 2000};
    case function::read_holding_registers:
    case function::read_input_registers:
      return {action::read, false, 125};
    case function::write_coil:
      return {action::write_one, true, 1};
    case function::write_register:
      return {action::write_one, false, 1};
    case function::write_coils:
      return {action::write_many, true, 1968};
    case function::write_registers:
      return {action::write_many, false, 123};
  }
  return {};
}

std::string_view name_of(exception code) noexcept {
  switch (code) {
    case exception::illegal_function:
      return "illegal function";
    case exception::illegal_data_address:
      return "illegal data address";
    case exception::illegal_data_value:
      return "illegal data value";
    case exception::device_failure:
      return "server device failure";
    case exception::acknowledge:
      return "acknowledge";
    case exception::device_busy:
      return "server device busy";
    case exception::memory_parity_error:
      return "memory parity error";
    case exception::gateway_path_unavailable:
      return "gateway path unavailable";
    case exception::gateway_target_silent:
      return "gateway target device failed to respond";
  }
  return "unknown";
}

/// A count of bytes, and then the values. The first bit is the lowest of its byte.
void write_values(writer& out, const function_traits& traits, const modbus::values& values) {
  out.write(static_cast<std::uint8_t>(traits.bytes_for(values.size())));
  if (!traits.bits) {
    for (const std::uint16_t value : values) out.write(value);
    return;
  }
  for (std::size_t first = 0; first < values.size(); first += 8) {
    unsigned byte = 0;
    for (std::size_t bit = 0; bit < 8 && first + bit < values.size(); ++bit)
      if (values[first + bit] != 0) byte |= 1U << bit;
    out.write(static_cast<std::uint8_t>(byte));
  }
}

/// Nothing unless the rest of the frame is just that many.
std::optional<modbus::values> read_values(reader& in, const function_traits& traits, std::size_t count) {
  const std::size_t size = traits.bytes_for(count);
  if (in.remaining() != 1 + size || in.read<std::uint8_t>() != size) return std::nullopt;
  modbus::values values(count);
  unsigned byte = 0;
  for (std::size_t i = 0; i < count; ++i) {
    if (traits.bits && i % 8 == 0) byte = in.read<std::uint8_t>();
    values[i] = traits.bits ? static_cast<std::uint16_t>((byte >> (i % 8)) & 1U) : in.read<std::uint16_t>();
  }
  return values;
}

bool is_exception(std::uint8_t code) noexcept { return (code & exception_flag) != 0; }

}  // namespace

modbus::write_coil::write_coil(std::uint16_t at, bool value, std::uint8_t of_unit)
    : any_write({function::write_coil, at, 1, of_unit}, values(1, value ? 1 : 0)) {}

modbus::write_register::write_register(std::uint16_t at, std::uint16_t value, std::uint8_t of_unit)
    : any_write({function::write_register, at, 1, of_unit}, values(1, value)) {}

modbus::write_coils::write_coils(std::uint16_t first, const std::vector<bool>& bits, std::uint8_t of_unit)
    : any_write({function::write_coils, first, bits.size(), of_unit}, values(bits.begin(), bits.end())) {}

modbus::write_registers::write_registers(std::uint16_t first, const values& registers, std::uint8_t of_unit)
    : any_write({function::write_registers, first, registers.size(), of_unit}, registers) {}

void modbus::write_request(writer& out, const range& what, const values& written) {
  const function_traits traits = traits_of(what.function);
  const auto number = static_cast<unsigned>(what.function);
  if (traits.does == action::unknown)
    throw failure(errc::failed, fmt::format("Modbus function {} has no typed request: call with bytes", number));
  if (what.count == 0 || what.count > traits.most)
    throw failure(what.count == 0 ? errc::failed : errc::too_large,
                  fmt::format("Modbus function {} takes 1 to {} values, not {}", number, traits.most, what.count));
  if (what.address + what.count > address_space)
    throw failure(errc::failed,
                  fmt::format("{} Modbus values from address {} go past 65535", what.count, what.address));
  if (traits.does != action::read && written.size() != what.count)
    throw failure(errc::failed, fmt::format("a Modbus write of {} values was given {}", what.count, written.size()));
  out.write(what.unit);
  out.write(what.function);
  out.write(what.address);
  if (traits.does == action::write_one) return out.write(traits.bits && written[0] != 0 ? coil_on : written[0]);
  out.write(static_cast<std::uint16_t>(what.count));
  if (traits.does == action::write_many) write_values(out, traits, written);
}

result<modbus::values> modbus::request::read_reply(reader& in, const range& asked) {
  in.skip(1);  // some devices answer with a unit of their own
  const auto code = in.read<std::uint8_t>();
  if (static_cast<modbus::function>(code & ~exception_flag) != asked.function)
    return error(errc::bad_frame, "the Modbus reply is for another function than the request");
  if (is_exception(code)) return refusal(in.read<exception>());
  const function_traits traits = traits_of(asked.function);
  if (traits.does == action::read) {
    if (std::optional<values> found = read_values(in, traits, asked.count)) return std::move(*found);
    return error(errc::bad_frame, fmt::format("the Modbus reply does not hold the {} values asked for", asked.count));
  }
  const auto first = in.read<std::uint16_t>();
  const auto value_or_count = in.read<std::uint16_t>();
  if (first != asked.address || (traits.does == action::write_many && value_or_count != asked.count))
    return error(errc::bad_frame, "the Modbus reply confirms another write than the request");
  return values();
}

result<> modbus::any_write::read_reply(reader& in, const range& asked) {
  const result<values> outcome = request::read_reply(in, asked);
  if (!outcome) return outcome.error();
  return {};
}

// The order of the checks decides the exception: the function, then the count and the values, then the address.
modbus::request modbus::request::read(reader& in) {
  range what;
  what.unit = in.read<std::uint8_t>();
  what.function = in.read<modbus::function>();
  const function_traits traits = traits_of(what.function);
  if (traits.does == action::unknown) throw failure(refusal(exception::illegal_function));
  const auto require = [](bool holds) {
    if (!holds) throw failure(refusal(exception::illegal_data_value));
  };
  require(traits.does == action::write_many ? in.remaining() > 4 : in.remaining() == 4);
  what.address = in.read<std::uint16_t>();
  const auto value_or_count = in.read<std::uint16_t>();
  what.count = traits.does == action::write_one ? 1 : value_or_count;
  require(what.count >= 1 && what.count <= traits.most);
  values to_write;
  if (traits.does == action::write_one) {
    require(!traits.bits || value_or_count == coil_on || value_or_count == 0);
    to_write.push_back(traits.bits && value_or_count != 0 ? 1 : value_or_count);
  } else if (traits.does == action::write_many) {
    to_write = read_values(in, traits, what.count).value_or(values());
    require(!to_write.empty());
  }
  if (what.address + what.count > address_space) throw failure(refusal(exception::illegal_data_address));
  return {what, std::move(to_write)};
}

error modbus::refusal(exception code) {
  return detail::make_coded_error(modbus_family, static_cast<std::int32_t>(code), name_of(code));
}

std::optional<exception> modbus::exception_of(const error& cause) noexcept {
  const std::optional<detail::coded_error> found = detail::read_coded_error(modbus_family, cause);
  return found ? std::optional(static_cast<exception>(found->code)) : std::nullopt;
}

cut modbus::cut_frame(std::string_view held) {
  const cut found = cut_by_length(length, held);
  if (found.what != cut::verdict::frame) return found;
  const std::size_t body = found.size - body_offset;
  if (held[2] != 0 || held[3] != 0 || body < smallest_body || body > largest_body)
    throw failure(errc::bad_frame, "this is not Modbus TCP, whose protocol number is 0 and whose length is 2 to 254");
  return found;
}

void modbus::encode_request(writer& out, const bytes& body) {
  if (body.size() < smallest_body || body.size() > largest_body)
    throw failure(body.size() < smallest_body ? errc::failed : errc::too_large,
                  fmt::format("a Modbus unit, function and data have 2 to 254 bytes, not {}", body.size()));
  out.write(body);
}

result<bytes> modbus::decode_reply(reader& in, std::type_identity<bytes> /*request*/) {
  reader ahead = in;
  ahead.skip(1);
  if (is_exception(ahead.read<std::uint8_t>())) return refusal(ahead.read<exception>());
  return in.read_rest();
}

void modbus::encode_reply(writer& out, std::string_view request_frame, const values& read) {
  // The unit, the function, the address, and the count or the value: a write's reply repeats them.
  const std::string_view head = request_frame.substr(body_offset, 6);
  reader in = reader::of_view(head);
  in.skip(1);
  const function_traits traits = traits_of(in.read<function>());
  in.skip(2);
  const auto count = in.read<std::uint16_t>();
  if (traits.does != action::read) return out.write(head);
  if (read.size() != count || count > traits.most)
    throw failure(errc::failed, fmt::format("the handler gave {} values for a read of {}", read.size(), count));
  out.write(head.substr(0, smallest_body));
  write_values(out, traits, read);
}

void modbus::encode_error(writer& out, std::string_view request_frame, const error& cause) {
  const std::string_view body = request_frame.substr(body_offset);
  out.write(body.substr(0, 1));
  out.write(static_cast<std::uint8_t>(body.at(1) | exception_flag));
  out.write(exception_of(cause).value_or(exception::device_failure));
}

}  // namespace ringmux

// The layouts are those of RFC 1035, section 4.
#include <ringmux/protocols/dns.hpp>

namespace ringmux {
namespace {

constexpr std::size_t header_size = 12;
constexpr std::size_t longest_label = 63;
constexpr std::size_t longest_name = 255;  // on the wire, with the byte before each label and the empty last one
constexpr std::uint16_t class_in = 1;

constexpr std::uint16_t response_flag = 0x8000;
constexpr std::uint16_t opcode_mask = 0x7800;
constexpr std::uint16_t authoritative_flag = 0x0400;
constexpr std::uint16_t recursion_flag = 0x0100;
constexpr std::uint16_t code_mask = 0x000f;

std::string too_short(std::size_t size) {
  return fmt::format("a DNS message has at least {} bytes, not {}", header_size, size);
}

void write_header(writer& out, std::uint16_t flags, std::uint16_t questions) {
  out.write_zeros(2);
  out.write(flags);
  out.write(questions);
  out.write_zeros(6);
}

void write_name(writer& out, std::string_view name) {
  const auto refuse = [name](std::string_view why) {
    return failure(errc::failed, fmt::format("\"{}\" is not a DNS name: {}", name.substr(0, 2 * longest_name), why));
  };
  const std::size_t start = out.size();
  for (std::string_view rest = name == "." ? "" : name; !rest.empty();) {
    const std::string_view label = rest.substr(0, rest.find('.'));
    if (label.empty() || label.size() > longest_label) throw refuse("a label has 1 to 63 bytes");
    out.write(static_cast<std::uint8_t>(label.size()));
    out.write(label);
    rest.remove_prefix(std::min(label.size() + 1, rest.size()));
  }
  out.write_zeros(1);
  if (out.size() - start > longest_name) throw refuse("it has more than 253 characters");
}

/// Empty if it is cut short or malformed. The first name of a message has nothing before it to point to.
std::string_view first_question(std::string_view sections) noexcept {
  constexpr std::size_t type_and_class = 4;
  for (std::size_t at = 0; at < std::min(sections.size(), longest_name);) {
    const auto label = static_cast<std::uint8_t>(sections[at]);
    if (label > longest_label) break;
    at += std::size_t{1} + label;
    if (label == 0) return at + type_and_class <= sections.size() ? sections.substr(0, at + type_and_class) : "";
  }
  return {};
}

}  // namespace

void dns::query::write(writer& out) const {
  write_header(out, recursion_desired ? recursion_flag : 0, 1);
  write_name(out, name);
  out.write(type);
  out.write(class_in);
}

dns::header dns::header::of(const bytes& message) {
  if (message.size() < header_size) throw failure(errc::bad_frame, too_short(message.size()));
  reader in(message);
  const auto next = [&in] { return in.read<std::uint16_t>(); };
  const std::uint16_t number = next();
  const std::uint16_t flags = next();
  return {.id = number,
          .is_response = (flags & response_flag) != 0,
          .is_authoritative = (flags & authoritative_flag) != 0,
          .code = static_cast<dns::code>(flags & code_mask),
          .questions = next(),
          .answers = next(),
          .authorities = next(),
          .additionals = next()};
}

void dns::write_message(writer& out, const bytes& message) {
  if (message.size() < header_size) throw failure(errc::failed, too_short(message.size()));
  out.write(message);
}

result<bytes> dns::read_response(reader& in) {
  bytes message = in.read_rest();
  if (!header::of(message).is_response) return error(errc::bad_frame, "a DNS query came where a response was due");
  return message;
}

void dns::encode_error(writer& out, std::string_view request, const error& cause) {
  const std::string_view message = request.substr(body_offset);
  auto flags = static_cast<std::uint16_t>(cause.kind() == errc::bad_frame ? code::format_error : code::server_failure);
  std::string_view question;
  if (message.size() >= header_size) {
    reader in = reader::of_view(message.substr(2));
    flags |= in.read<std::uint16_t>() & (opcode_mask | recursion_flag);
    // Resolvers ignore a response that does not repeat their question.
    if (in.read<std::uint16_t>() > 0) question = first_question(message.substr(header_size));
  }
  write_header(out, flags | response_flag, question.empty() ? 0 : 1);
  out.write(question);
}

}  // namespace ringmux

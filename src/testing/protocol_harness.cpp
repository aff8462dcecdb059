#include <ringmux/testing/protocol_harness.hpp>

#include "wire/frame_cutter.hpp"

namespace ringmux::detail {
namespace {

using frames = std::vector<bytes>;

/// The first piece has `first` bytes, and each of the others at most `step`.
result<frames> cut_in_pieces(fed_end& end, std::string_view input, std::size_t first, std::size_t step) {
  frames all;
  for (std::size_t size = first; !input.empty(); size = step) {
    const std::string_view piece = input.substr(0, size);
    input.remove_prefix(piece.size());
    const result<frames> more = end.feed(piece);
    if (!more) return more.error();
    all.insert(all.end(), more->begin(), more->end());
  }
  return all;
}

/// The words of an error may depend on how much the cutter had been shown.
bool agree(const result<frames>& left, const result<frames>& right) {
  if (left && right) return *left == *right;
  return !left && !right && left.error().kind() == right.error().kind();
}

std::string describe(const result<frames>& outcome) {
  if (!outcome) return fmt::format("the error \"{}\"", outcome.error());
  std::string sizes;
  for (const bytes& frame : *outcome) sizes += fmt::format("{}{}", sizes.empty() ? "" : ", ", frame.size());
  return sizes.empty() ? "no frame" : fmt::format("frames of [{}] bytes", sizes);
}

}  // namespace

struct fed_end::input_state {
  input_state(format& protocol, frame_kind incoming, std::size_t max_frame_size) noexcept
      : cutter(protocol, incoming, max_frame_size) {}

  frame_cutter cutter;
  std::optional<error> broken;
};

fed_end::fed_end(const format& prototype, testing::from sender, std::size_t max_frame_size)
    : protocol_(prototype.clone()),
      incoming_(kind_sent(sender)),
      input_(std::make_unique<input_state>(*protocol_, incoming_, max_frame_size)) {}

fed_end::~fed_end() = default;

result<frames> fed_end::feed(std::string_view input) {
  if (const std::optional<error>& broken = input_->broken) return *broken;
  frames found;
  if (input.empty()) return found;
  const bytes buffer = input;
  try {
    input_->cutter.feed(buffer, buffer.view());
    for (std::string_view frame = input_->cutter.next(); !frame.empty(); frame = input_->cutter.next())
      found.push_back(bytes_access::keep(&input_->cutter.source(), frame));
    input_->cutter.hold_rest();
    return found;
  } catch (...) {
    return input_->broken.emplace(to_error(std::current_exception(), errc::bad_frame, "the protocol's cutter threw"));
  }
}

frame_view fed_end::view_of(const bytes& frame) const {
  const std::size_t header = protocol_->traits().header_of(incoming_);
  if (frame.size() < header) throw_short_frame(errc::bad_frame, frame.size(), header);
  return {frame.view(), &frame};
}

result<frames> cut_at_every_split(const format& prototype, std::string_view input, testing::from sender,
                                  std::size_t max_frame_size) {
  const auto cut = [&](std::size_t first, std::size_t step) {
    fed_end end(prototype, sender, max_frame_size);
    return cut_in_pieces(end, input, first, step);
  };
  result<frames> whole = cut(input.size(), input.size());
  const auto mismatch = [&whole](std::string_view how, const result<frames>& split) {
    return testing::split_mismatch(
        fmt::format("the whole input gives {}, but {} it gives {}", describe(whole), how, describe(split)));
  };
  for (std::size_t at = 1; at < input.size(); ++at) {
    const result<frames> split = cut(at, input.size());
    if (!agree(whole, split)) throw mismatch(fmt::format("split after byte {}", at), split);
  }
  if (const result<frames> split = cut(1, 1); !agree(whole, split)) throw mismatch("byte by byte", split);
  return whole;
}

}  // namespace ringmux::detail

#include <cstdio>
#include <ringmux/core/text.hpp>
#include <ringmux/wire/hex_log.hpp>

namespace ringmux {
namespace {

void show(const hex_log& settings, char arrow, std::string_view frame) {
  const std::string_view shown = frame.substr(0, settings.most_bytes);
  std::string line = settings.label.empty() ? "" : printable(settings.label) + ' ';
  fmt::format_to(std::back_inserter(line), "{} {} bytes:", arrow, frame.size());
  for (const char byte : shown) fmt::format_to(std::back_inserter(line), " {:02x}", static_cast<unsigned char>(byte));
  line += shown.size() < frame.size() ? " ... |" : " |";
  for (const char byte : shown) line += byte >= ' ' && byte <= '~' ? byte : '.';
  line += '|';
  if (settings.sink) {
    settings.sink(line);
  } else {
    fmt::print(stderr, "{}\n", line);
  }
}

}  // namespace

bytes hex_log::outbound(bytes frame) const {
  show(*this, '>', frame.view());
  return frame;
}

bytes hex_log::inbound(bytes frame) const {
  show(*this, '<', frame.view());
  return frame;
}

}  // namespace ringmux

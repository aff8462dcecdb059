#include "protocols/coded_error.hpp"

#include <charconv>

namespace ringmux::detail {

error make_coded_error(std::string_view family, std::int32_t code, std::string_view name, std::string_view text) {
  return {errc::rejected, fmt::format("{} {} ({}){}{}", family, code, name, text.empty() ? "" : ": ", text)};
}

std::optional<coded_error> read_coded_error(std::string_view family, const error& cause) noexcept {
  std::string_view words = cause.cause();
  if (cause.kind() != errc::rejected || !words.starts_with(family) || words.size() == family.size()) return {};
  words.remove_prefix(family.size() + 1);
  coded_error found;
  if (std::from_chars(words.data(), words.data() + words.size(), found.code).ec != std::errc()) return {};
  constexpr std::string_view separator = "): ";
  if (const std::size_t at = words.find(separator); at != std::string_view::npos)
    found.text = words.substr(at + separator.size());
  return found;
}

}  // namespace ringmux::detail

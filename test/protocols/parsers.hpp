// What must hold for each parser whatever its input. The property test and the fuzzer both run these.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ringmux::test {

struct parser {
  std::string_view name;
  /// Says whether the input held a good message. Throws only if a property is broken.
  bool (*check)(std::string_view input);
  /// Good inputs, to start from.
  std::vector<std::string> seeds;
};

[[nodiscard]] std::vector<parser> parsers();

}  // namespace ringmux::test

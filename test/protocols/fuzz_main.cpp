// libFuzzer's entry to the checks in parsers.cpp: parser_fuzzer --parser=NAME [libFuzzer's options] CORPUS
#include <fmt/core.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <span>

#include "parsers.hpp"

namespace {

bool (*check)(std::string_view) = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names

extern "C" int LLVMFuzzerInitialize(const int* count, char*** words) {
  const std::span arguments(*words, static_cast<std::size_t>(*count));
  for (const ringmux::test::parser& each : ringmux::test::parsers()) {
    if (arguments.size() < 3 || arguments[1] != fmt::format("--parser={}", each.name)) continue;
    check = each.check;
    const std::filesystem::path corpus = arguments.back();
    for (std::size_t i = 0; i < each.seeds.size() && is_directory(corpus); ++i)
      std::ofstream(corpus / fmt::format("seed-{}", i), std::ios::binary) << each.seeds[i];
    return 0;
  }
  fmt::print(stderr, "usage: {} --parser=NAME [OPTION...] CORPUS, where NAME is one of:\n", arguments[0]);
  for (const ringmux::test::parser& each : ringmux::test::parsers()) fmt::print("{}\n", each.name);
  std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  check({reinterpret_cast<const char*>(data), size});
  return 0;
}

// NOLINTEND(readability-identifier-naming)

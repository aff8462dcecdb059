#include "prerequisites.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <sstream>

namespace support {
namespace {

std::string_view environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

[[noreturn]] void end_program(int status, std::string_view reason) {
  fmt::print(stderr, "{}: {}\n", status == skipped ? "skipped" : "FAILED", reason);
  std::fflush(nullptr);
  std::_Exit(status);
}

[[noreturn]] void end_for_lack_of(std::string_view what) {
  end_program(environment("CI") == "true" ? 1 : skipped,
              fmt::format("this test needs {}; `subprojects/install --ci` installs it", what));
}

}  // namespace

void skip_unless(bool possible, std::string_view lacking) {
  if (!possible) end_program(skipped, lacking);
}

std::string installed(std::string_view program) {
  std::istringstream directories(fmt::format("{}:/usr/sbin", environment("PATH")));
  for (std::string directory; std::getline(directories, directory, ':');)
    if (std::string path = fmt::format("{}/{}", directory, program); ::access(path.c_str(), X_OK) == 0) return path;
  end_for_lack_of(program);
}

std::string built(const char* variable, std::string_view needs) {
  if (environment(variable).empty()) end_for_lack_of(needs);
  return std::string(environment(variable));
}

}  // namespace support

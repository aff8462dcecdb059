#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdlib>
#include <ringmux/reactor/runtime.hpp>
#include <string_view>

int main(int argc, char** argv) {
  constexpr int skipped = 77;
  if (const char* driver = std::getenv("RINGMUX_DRIVER"); driver != nullptr && std::string_view(driver) == "io_uring") {
    try {
      const ringmux::runtime probe;
    } catch (const ringmux::setup_error& refusal) {
      fmt::print("skipped: {}\n", refusal.what());
      return skipped;
    }
  }
  return doctest::Context(argc, argv).run();
}

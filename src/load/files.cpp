#include "files.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

namespace ringmux::load {
namespace {

struct closer {
  void operator()(std::FILE* stream) const noexcept { std::fclose(stream); }
};
using file = std::unique_ptr<std::FILE, closer>;

[[noreturn]] void throw_cannot(const char* verb, const std::string& path, int cause = errno) {
  throw std::system_error{cause, std::generic_category(), fmt::format("cannot {} '{}'", verb, path)};
}

}  // namespace

std::string read_file(const std::string& path) {
  constexpr std::size_t largest_file = std::size_t{1} << 30;
  const file source{std::fopen(path.c_str(), "rb")};
  if (!source) throw_cannot("read", path);
  std::string contents;
  std::array<char, 65'536> block{};
  while (std::feof(source.get()) == 0) {
    contents.append(block.data(), std::fread(block.data(), 1, block.size(), source.get()));
    if (std::ferror(source.get()) != 0) throw_cannot("read", path);
    if (contents.size() > largest_file) throw_cannot("read", path, EFBIG);
  }
  return contents;
}

void write_file(const std::string& path, std::string_view contents) {
  const file sink{std::fopen(path.c_str(), "wb")};
  if (!sink || std::fwrite(contents.data(), 1, contents.size(), sink.get()) != contents.size() ||
      std::fflush(sink.get()) != 0)
    throw_cannot("write", path);
}

void check_writable(const std::string& path) {
  const bool made = file{std::fopen(path.c_str(), "wx")} != nullptr;
  if (made) {
    unlink(path.c_str());
  } else if (errno != EEXIST || !file{std::fopen(path.c_str(), "a")}) {
    throw_cannot("write", path);
  }
}

}  // namespace ringmux::load

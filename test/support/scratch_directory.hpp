// An empty directory of a test's own, which is removed with all that is in it.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>

#include "checked.hpp"

namespace support {

class scratch_directory {
 public:
  scratch_directory() { checked(::mkdtemp(path_.data()) != nullptr ? 0 : -1, "mkdtemp"); }
  scratch_directory(const scratch_directory&) = delete;
  scratch_directory& operator=(const scratch_directory&) = delete;
  ~scratch_directory() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const noexcept { return path_; }
  [[nodiscard]] std::string file(std::string_view name) const { return std::filesystem::path(path_) / name; }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "ringmux-XXXXXX";
};

}  // namespace support

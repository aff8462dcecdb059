// What a live process holds, as /proc shows it.
#pragma once

#include <fmt/format.h>
#include <sys/types.h>

#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>

namespace support {

/// A figure of /proc/PID/status, such as "VmRSS".
inline std::size_t kibibytes_of(pid_t process, std::string_view field) {
  std::ifstream status(fmt::format("/proc/{}/status", process));
  for (std::string line; std::getline(status, line);)
    if (line.starts_with(field)) return std::stoul(line.substr(field.size() + 1));
  throw std::runtime_error(fmt::format("process {} has no {}", process, field));
}

inline std::size_t descriptors_of(pid_t process) {
  const std::filesystem::directory_iterator entries(fmt::format("/proc/{}/fd", process));
  return static_cast<std::size_t>(std::distance(begin(entries), end(entries)));
}

}  // namespace support

// Makes one result of those that several generators stored.
#pragma once

#include <string>
#include <vector>

#include "json_report.hpp"

namespace ringmux::load {

/// Takes the runs to have begun at the same moment. There is at least one file. What it throws names the file.
[[nodiscard]] stored_run merge_files(const std::vector<std::string>& paths);

}  // namespace ringmux::load

// Prints costs, and marks those that grow faster than the work.
#pragma once

#include <optional>
#include <string>

#include "series.hpp"

namespace wide {

class table {
 public:
  void add(const series& measured, std::size_t step, const cost& each);
  void finish() const;

 private:
  struct row {
    std::string_view name;
    std::size_t step;
    cost each;
  };

  std::optional<row> previous_;
  std::vector<std::string> marked_;
};

}  // namespace wide

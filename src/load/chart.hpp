// Draws lines over two axes, as SVG that needs no script.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ringmux::load {

/// What an axis measures, which decides its scale and its labels.
enum class quantity : std::uint8_t {
  time,        ///< Seconds into the run.
  per_second,  ///< Linear, from zero.
  rate,        ///< Calls per second, logarithmic.
  latency,     ///< Nanoseconds, logarithmic.
  rarity,      ///< A percentile as one call in so many: 100 is p99. Logarithmic.
};

struct point {
  double x = 0;
  double y = 0;
};

struct line {
  std::string name;
  std::vector<point> points{};
};

struct chart {
  std::string title;
  quantity across;
  quantity up;
  /// At most three.
  std::vector<line> lines;
};

/// A `<figure>`, whose classes the page styles. Each point tells its value when hovered over.
[[nodiscard]] std::string draw(const chart& figure);

/// Safe between tags and inside quotes.
[[nodiscard]] std::string escape_html(std::string_view text);

}  // namespace ringmux::load

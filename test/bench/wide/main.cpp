// Times every interface that users call, with client and server on a CPU each, and checks every reply.
//
//   wide [--ms LENGTH | --smoke] [FILTER...]
//
// A filter is part of a row's name, such as "redis", "/size" or "pool/size:300", or is "two-cores" or "light-load".
// Each run takes about LENGTH milliseconds. --smoke does the first step of each series once, to see that it works.
#include <algorithm>
#include <string>

#include "forked.hpp"
#include "reports.hpp"
#include "table.hpp"

namespace {

struct request {
  wide::nanoseconds run_length = std::chrono::milliseconds(35);
  std::vector<std::string> filters;

  [[nodiscard]] bool wants(std::string_view name) const {
    return filters.empty() ||
           std::ranges::any_of(filters, [&](const std::string& part) { return name.find(part) != name.npos; });
  }
};

request parse(const std::vector<std::string>& words) {
  request asked;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i] == "--smoke") {
      asked.run_length = {};
    } else if (words[i] == "--ms" && i + 1 < words.size()) {
      asked.run_length = std::chrono::milliseconds(std::stoul(words[++i]));
    } else if (words[i].starts_with("-")) {
      throw std::invalid_argument("usage: wide [--ms LENGTH | --smoke] [FILTER...]");
    } else {
      asked.filters.push_back(words[i]);
    }
  }
  return asked;
}

/// False if no row is wanted.
bool print_table(const request& asked) {
  using namespace wide;
  table costs;
  bool any = false;
  for (const auto family : {call_series, deadline_series, transport_series, pipeline_series, crossing_series,
                            protocol_series, task_series}) {
    for (const series& each : family()) {
      for (const std::size_t step : each.scale.steps) {
        if (!asked.wants(row_name(each, step))) continue;
        // So that no row finds the heap as an earlier one left it.
        forked<cost> measuring([&] {
          rig cores(each.client, asked.run_length);
          return each.measure(cores, step);
        });
        costs.add(each, step, measuring.get());
        any = true;
        if (asked.run_length == 0ns) break;
      }
    }
  }
  costs.finish();
  return any;
}

}  // namespace

int main(int argc, char** argv) try {
  const request asked = parse({argv + 1, argv + argc});
  wide::allow_many_descriptors();
  wide::pin_to(0);
  bool any = print_table(asked);
  for (const auto& [name, report] :
       {std::pair{"two-cores", &wide::report_two_cores}, std::pair{"light-load", &wide::report_light_load}}) {
    if (!asked.wants(name)) continue;
    report(asked.run_length);
    any = true;
  }
  if (!any) throw std::invalid_argument("no name contains any of those filters");
} catch (const std::exception& cause) {
  fmt::print(stderr, "{}\n", cause.what());
  return 1;
}

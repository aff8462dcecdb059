#include "report.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <array>
#include <cmath>

#include "units.hpp"

namespace ringmux::load {
namespace {

using json = nlohmann::ordered_json;

constexpr int json_format = 1;

struct percentile {
  const char* key;
  const char* label;
  double fraction;
};

constexpr auto percentiles = std::to_array<percentile>(
    {{"p50", "p50", 0.5}, {"p90", "p90", 0.9}, {"p99", "p99", 0.99}, {"p999", "p99.9", 0.999}, {"max", "max", 1}});

double in_seconds(std::chrono::nanoseconds duration) { return std::chrono::duration<double>{duration}.count(); }

double rate(const measurement& found) { return static_cast<double>(found.counts.ok) / in_seconds(found.elapsed); }

double cpu_ns_per_call(const measurement& found) {
  const std::uint64_t calls = found.counts.calls();
  return calls == 0 ? 0 : static_cast<double>(found.cpu_time.count()) / static_cast<double>(calls);
}

double to_thousandths(double value) { return std::round(value * 1000) / 1000; }

std::string count_of(std::uint64_t count, std::string_view thing) {
  return fmt::format("{} {}{}", format_count(count), thing, count == 1 ? "" : "s");
}

std::string format_rate(double per_second) {
  if (per_second < 100) return fmt::format("{:.3g}", per_second);
  return format_count(static_cast<std::uint64_t>(std::llround(per_second)));
}

std::string format_latency(const histogram& latency) {
  if (latency.count() == 0) return "none measured";
  std::string text;
  for (const percentile& each : percentiles) {
    if (!text.empty()) text += ", ";
    text += fmt::format("{} {}", each.label, format_duration(latency.percentile(each.fraction)));
  }
  return text;
}

}  // namespace

std::string summary_report(const load_settings& settings, const measurement& found) {
  std::string text;
  const auto row = [&text](std::string_view label, const std::string& value) {
    text += fmt::format("{:<9}{}\n", label, printable(value));
  };
  const tally& counts = found.counts;
  row("target", found.address + (settings.target ? "" : " (its own server)"));
  row("protocol", std::string{name_of(settings.protocol)});
  row("load", fmt::format("{} with bodies of {} for {}", count_of(settings.callers, "caller"),
                          format_size(settings.size), to_string(settings.duration)));
  row("client", fmt::format("{} on {}, at most {} per core", count_of(settings.cores, "core"), found.driver,
                            count_of(settings.channels, "channel")));
  row("calls", fmt::format("{}: {} ok, {} mismatched, {}", format_count(counts.calls()), format_count(counts.ok),
                           format_count(counts.mismatched), count_of(counts.error_count(), "error")));
  for (const auto& [kind, failed] : counts.errors) {
    row("", fmt::format("{} {}: {}", format_count(failed.count), to_string(kind), failed.first_cause));
  }
  row("rate", format_rate(rate(found)) + " calls/s");
  row("latency", format_latency(counts.latency));
  row("cpu",
      fmt::format("{} per call{}", format_duration(std::chrono::nanoseconds{std::llround(cpu_ns_per_call(found))}),
                  settings.target ? "" : ", server included"));
  return text;
}

std::string json_report(const load_settings& settings, const measurement& found) {
  const tally& counts = found.counts;
  json errors;
  json causes = json::object();
  for (const errc kind : all_errc) errors[std::string{to_string(kind)}] = 0;
  for (const auto& [kind, failed] : counts.errors) {
    const std::string name{to_string(kind)};
    errors[name] = failed.count;
    causes[name] = failed.first_cause;
  }
  json latency;
  for (const percentile& each : percentiles) {
    latency[each.key] = std::chrono::duration<double, std::micro>{counts.latency.percentile(each.fraction)}.count();
  }
  const json report{{"format", json_format},
                    {"calls", counts.calls()},
                    {"ok", counts.ok},
                    {"mismatched", counts.mismatched},
                    {"errors", errors},
                    {"causes", causes},
                    {"elapsed_s", in_seconds(found.elapsed)},
                    {"rate", to_thousandths(rate(found))},
                    {"latency_us", latency},
                    {"cpu_ns_per_call", to_thousandths(cpu_ns_per_call(found))},
                    {"driver", found.driver},
                    {"settings",
                     {{"target", settings.target ? json(*settings.target) : json(nullptr)},
                      {"protocol", name_of(settings.protocol)},
                      {"callers", settings.callers},
                      {"channels", settings.channels},
                      {"cores", settings.cores},
                      {"size", settings.size},
                      {"duration_s", in_seconds(settings.duration)},
                      {"warmup_s", in_seconds(settings.warmup)},
                      {"timeout_s", in_seconds(settings.timeout)}}}};
  // Addresses and causes can hold any bytes. In ASCII no control code reaches a terminal, and none need be UTF-8.
  constexpr bool only_ascii = true;
  return report.dump(-1, ' ', only_ascii, json::error_handler_t::replace) + '\n';
}

}  // namespace ringmux::load

#include "command_line.hpp"

#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <cctype>
#include <span>
#include <utility>

#include "units.hpp"
#include "usage_error.hpp"

namespace ringmux::load {
namespace {

constexpr std::uint64_t most_callers = 100'000'000;
constexpr std::uint64_t most_channels = 65'535;
constexpr std::uint64_t most_cores = 1024;
constexpr std::uint64_t mebibyte = std::uint64_t{1024} * 1024;

constexpr const char* driver_help = "auto (default), io_uring or epoll";

constexpr const char* load_footer = R"(Examples:
  ringmux-load
  ringmux-load serve 127.0.0.1:8899
  ringmux-load localhost:8899 --callers 10k --size 1KiB --timeout 200ms --json
  ringmux-load localhost:6379 --protocol redis

Exit status: 0 when every call got its own reply, 1 when not, 2 on wrong usage.)";

std::uint64_t at_most(std::uint64_t most, std::uint64_t value) {
  if (value > most) throw usage_error{fmt::format("the most is {}", format_count(most))};
  return value;
}

template <std::uint64_t Most>
std::uint64_t read_count(const std::string& text) {
  const std::uint64_t count = parse_count(text);
  if (count == 0) throw usage_error{"the least is 1"};
  return at_most(Most, count);
}

std::uint64_t read_size(const std::string& text) { return at_most(largest_size, parse_size(text)); }

std::chrono::nanoseconds read_time_span(const std::string& text) {
  const auto duration = parse_duration(text);
  if (duration.count() == 0) throw usage_error{"it must be more than zero"};
  return duration;
}

/// `names` are in the order of the enumerators.
template <class Choice>
Choice read_choice(const std::string& text, std::span<const std::string_view> names) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  std::string known;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (std::ranges::equal(text, names[i], {}, lower)) return static_cast<Choice>(i);
    known.append(i == 0 ? "" : ", ").append(names[i]);
  }
  throw usage_error{fmt::format("'{}' is not one of {}", text, known)};
}

protocol_name read_protocol(const std::string& text) { return read_choice<protocol_name>(text, protocol_names); }

driver_choice read_driver(const std::string& text) {
  return read_choice<driver_choice>(text, std::array<std::string_view, 3>{"auto", "io_uring", "epoll"});
}

// CLI11 only hands over the text: its own conversions know no units, and its messages no causes.
template <class Value, class Reader>
CLI::Option* add_value(CLI::App& app, const char* name, const char* kind, Value& value, Reader read, const char* help) {
  const auto store = [name, &value, read](const std::string& text) {
    try {
      value = static_cast<Value>(read(text));
    } catch (const usage_error& mistake) {
      throw usage_error{fmt::format("{}: {}", name, mistake.what())};
    }
  };
  return app.add_option_function<std::string>(name, store, help)->type_name(kind)->take_last();
}

void add_cores(CLI::App& app, std::size_t& cores, const machine& host, const char* help) {
  // The other half is for the other end, which is often on the same machine.
  cores = std::max<std::size_t>(host.cores / 2, 1);
  const auto read = [all = host.cores](const std::string& text) -> std::uint64_t {
    return text == "all" ? all : read_count<most_cores>(text);
  };
  add_value(app, "--cores", "N", cores, read, help);
}

/// Returns false when the user asked for help instead.
bool parse(CLI::App& app, std::vector<std::string> arguments) {
  std::ranges::reverse(arguments);  // CLI11 takes them from the back
  app.allow_extras();
  try {
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    return false;
  } catch (const CLI::ParseError& mistake) {
    throw usage_error{fmt::format("{}; see {} --help", mistake.what(), app.get_name())};
  }
  for (const std::string& extra : app.remaining()) {
    if (extra == "--") continue;
    const char* const cause = extra.starts_with('-') ? "unknown option" : "unexpected argument";
    throw usage_error{fmt::format("{} '{}'; see {} --help", cause, extra, app.get_name())};
  }
  return true;
}

// A line now is better than the kernel ending this process, or another one, in a minute.
void check_memory(const load_settings& settings, const machine& host) {
  // Besides its coroutine, a caller has a request and a reply, at one end or at both.
  const std::uint64_t each = 512 + (std::uint64_t{settings.size} * (settings.target ? 2 : 4));
  if (settings.callers <= host.memory / each) return;
  throw usage_error{fmt::format("--callers {} with --size {} needs about {} MiB of memory, and there are {} MiB",
                                settings.callers, format_size(settings.size),
                                format_count(settings.callers * each / mebibyte),
                                format_count(host.memory / mebibyte))};
}

command parse_load(std::vector<std::string> arguments, const machine& host) {
  load_settings settings;
  std::string address;
  CLI::App app{"Calls a server, checks every reply, and reports rate and latency.", "ringmux-load"};
  app.footer(load_footer);
  const auto* const target = app.add_option("TARGET", address, "The server's address (default: a server of its own)");
  add_value(app, "--protocol", "NAME", settings.protocol, read_protocol,
            "seq (default), thrift, redis, memcached, dns or modbus");
  const auto* const callers = add_value(app, "--callers", "N", settings.callers, read_count<most_callers>,
                                        "Calls in flight (default: 256, fewer for large bodies)");
  add_value(app, "--channels", "N", settings.channels, read_count<most_channels>,
            "The most connections per core (default: 4)");
  add_cores(app, settings.cores, host, "Cores for the callers, or 'all' (default: half)");
  add_value(app, "--size", "BYTES", settings.size, read_size, "Size of a request's body (default: 12)");
  add_value(app, "--duration", "TIME", settings.duration, read_time_span, "How long to measure (default: 5s)");
  add_value(app, "--warmup", "TIME", settings.warmup, parse_duration, "How long to call before that (default: 1s)");
  add_value(app, "--timeout", "TIME", settings.timeout, read_time_span, "Each call's deadline (default: 5s)");
  add_value(app, "--driver", "NAME", settings.driver, read_driver, driver_help);
  app.add_flag("--json", settings.json, "Print one JSON object instead of the summary");
  if (!parse(app, std::move(arguments))) return help_text{app.help()};

  if (target->count() > 0) settings.target = address;
  if (!settings.target && settings.protocol != protocol_name::seq)
    throw usage_error{
        fmt::format("--protocol {} needs a TARGET: the tool's own server speaks only seq", name_of(settings.protocol))};
  if (callers->count() == 0) {
    // More than this in flight only fills queues, until calls time out in them.
    const std::uint64_t fitting = 64 * mebibyte / std::max<std::size_t>(settings.size, 1);
    settings.callers = std::clamp<std::size_t>(fitting, 1, settings.callers);
  }
  settings.cores = std::min(settings.cores, settings.callers);
  check_memory(settings, host);
  return settings;
}

command parse_serve(std::vector<std::string> arguments, const machine& host) {
  serve_settings settings;
  CLI::App app{"Prints the address that it listens on, then echoes ringmux::seq frames until it is interrupted.",
               "ringmux-load serve"};
  app.add_option("ADDRESS", settings.address, "Where to listen; port 0 takes a free one")->required();
  add_cores(app, settings.cores, host, "Cores to serve on, or 'all' (default: half)");
  add_value(app, "--driver", "NAME", settings.driver, read_driver, driver_help);
  if (!parse(app, std::move(arguments))) return help_text{app.help()};
  return settings;
}

}  // namespace

command parse_command_line(std::vector<std::string> arguments, const machine& host) {
  if (arguments.empty() || arguments.front() != "serve") return parse_load(std::move(arguments), host);
  arguments.erase(arguments.begin());
  return parse_serve(std::move(arguments), host);
}

}  // namespace ringmux::load

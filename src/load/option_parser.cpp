#include "option_parser.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <utility>

#include "usage_error.hpp"

namespace ringmux::load {

struct option_parser::state {
  CLI::App app;
};

option_parser::option_parser(const char* name, const char* description, const char* footer)
    : state_{std::make_unique<state>()} {
  state_->app.name(name)->description(description)->footer(footer)->allow_extras();
  state_->app.set_version_flag("--version", "ringmux-load " RINGMUX_LOAD_VERSION "\n", "Print the version and exit");
}

option_parser::~option_parser() = default;

// CLI11 only hands over the text: its own conversions know no units, and its messages no causes.
void option_parser::add_option(const char* name, const char* kind, reader store, const std::string& help) {
  const auto take = [name, store = std::move(store)](const std::string& text) {
    try {
      store(text);
    } catch (const usage_error& mistake) {
      throw usage_error{fmt::format("{}: {}", name, mistake.what())};
    }
  };
  state_->app.add_option_function<std::string>(name, take, help)->type_name(kind)->take_last()->group(group_);
}

void option_parser::add_flag(const char* name, bool& value, const char* help) {
  state_->app.add_flag(name, value, help)->group(group_);
}

void option_parser::add_argument(const char* name, std::string& value, const char* help) {
  state_->app.add_option(name, value, help)->type_name("");
}

void option_parser::add_arguments(const char* name, std::vector<std::string>& values, const char* help) {
  state_->app.add_option(name, values, help)->type_name("");
}

std::optional<std::string> option_parser::parse(std::vector<std::string> arguments) {
  CLI::App& app = state_->app;
  std::ranges::reverse(arguments);  // CLI11 takes them from the back
  try {
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    return app.help();
  } catch (const CLI::CallForVersion& version) {
    return version.what();
  } catch (const CLI::ParseError& mistake) {
    throw usage_error{fmt::format("{}; see {} --help", mistake.what(), app.get_name())};
  }
  for (const std::string& extra : app.remaining()) {
    if (extra == "--") continue;
    const char* const cause = extra.starts_with('-') ? "unknown option" : "unexpected argument";
    throw usage_error{fmt::format("{} '{}'; see {} --help", cause, extra, app.get_name())};
  }
  return std::nullopt;
}

bool option_parser::given(const char* name) const { return state_->app.count(name) > 0; }

void option_parser::require(const char* name) const {
  if (!given(name)) throw usage_error{fmt::format("{} is required; see {} --help", name, state_->app.get_name())};
}

void option_parser::needs(const char* name, const char* other) const {
  if (given(name) && !given(other)) throw usage_error{fmt::format("{} needs {}", name, other)};
}

void option_parser::excludes(const char* name, const char* other) const {
  if (given(name) && given(other)) throw usage_error{fmt::format("{} does not go with {}", name, other)};
}

}  // namespace ringmux::load

// Matches arguments with options and writes the help. It is all that knows CLI11, which is slow to compile.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ringmux::load {

class option_parser {
 public:
  using reader = std::function<void(const std::string&)>;

  option_parser(const char* name, const char* description, const char* footer);
  ~option_parser();

  /// The heading under which the help lists the options that are added from now on.
  void begin_group(const char* heading) noexcept { group_ = heading; }

  /// The last of a kind wins. A `usage_error` from `store` gets the option's name put in front.
  void add_option(const char* name, const char* kind, reader store, const std::string& help);
  void add_flag(const char* name, bool& value, const char* help);
  void add_argument(const char* name, std::string& value, const char* help);
  void add_arguments(const char* name, std::vector<std::string>& values, const char* help);

  /// Sets `value` to what `read` makes of the option's text.
  template <class Value, class Read>
  void add_value(const char* name, const char* kind, Value& value, Read read, const std::string& help) {
    add_option(name, kind, [&value, read](const std::string& text) { value = read(text); }, help);
  }

  /// Returns the help or the version, if the user asked for that instead. Throws `usage_error`.
  [[nodiscard]] std::optional<std::string> parse(std::vector<std::string> arguments);

  [[nodiscard]] bool given(const char* name) const;

  // These throw `usage_error` unless the arguments are as they say.
  void require(const char* name) const;
  void needs(const char* name, const char* other) const;
  void excludes(const char* name, const char* other) const;

 private:
  struct state;

  std::unique_ptr<state> state_;
  const char* group_ = "Options";
};

}  // namespace ringmux::load

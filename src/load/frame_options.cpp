#include "frame_options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "files.hpp"
#include "units.hpp"
#include "usage_error.hpp"

namespace ringmux::load {

frame_options::frame_options(option_parser& parser) : parser_{&parser} {
  frame_layout& layout = script_.layout;
  const auto expect = [this](const std::string& text) {
    script_.expect_echo = spells(text, "echo");
    if (script_.expect_echo) return;
    try {
      script_.expected_start = parse_pattern(text);
    } catch (const usage_error& mistake) {
      throw usage_error{fmt::format("it takes 'echo' or hex, and {}", mistake.what())};
    }
    // An unset variable must not turn the check off.
    if (script_.expected_start.bytes.empty()) throw usage_error{"it is empty, so any reply would pass"};
  };
  parser.begin_group("Any other protocol");
  parser.add_value("--length-field", "FIELD", layout.length, parse_length_field, "OFFSET:WIDTH[,le][,adjust=N]");
  parser.add_value("--id-field", "FIELD", layout.id, parse_id_field,
                   "OFFSET:WIDTH[,le][,reply=OFFSET] (default: replies come in order)");
  parser.add_value("--hex", "HEX", source_, std::identity{}, "The request, as a whole frame");
  parser.add_value("--hex-file", "FILE", source_, std::identity{}, "Requests in hex, one on each line");
  parser.add_value("--frames", "FILE", source_, std::identity{}, "Requests in binary, one after another");
  parser.add_value("--token-field", "FIELD", layout.token, parse_id_field,
                   "Gets a unique number, which the reply must repeat");
  parser.add_option("--expect", "HEX", expect, "How a reply must start, with ?? for any byte; or 'echo'");
}

void frame_options::apply(load_settings& settings) {
  for (const char* name : {"--id-field", "--hex", "--hex-file", "--frames", "--token-field", "--expect"})
    parser_->needs(name, "--length-field");
  if (!parser_->given("--length-field")) return;
  for (const char* name : {"--protocol", "--size"}) parser_->excludes(name, "--length-field");
  parser_->needs("--length-field", "TARGET");
  const auto given = [this](const char* name) { return parser_->given(name); };
  if (std::ranges::count_if(std::array{"--hex", "--hex-file", "--frames"}, given) != 1)
    throw usage_error{"--length-field needs just one of --hex, --hex-file and --frames"};

  script_.layout.check();
  script_.frames = read_frames();
  const std::size_t largest = std::ranges::max_element(script_.frames, {}, &std::string::size)->size();
  const bool checked = script_.layout.token || script_.expect_echo || !script_.expected_start.bytes.empty();
  settings.protocol = fmt::format("frames matched by {}{}", script_.layout.id ? "id" : "order",
                                  checked ? "" : ", whose contents are not checked");
  settings.sizes = size_mix{largest};
  settings.requests = script_.frames.size() == 1 ? "a frame of " + format_size(largest)
                                                 : count_of(script_.frames.size(), "frame") + " from " + source_;
  settings.make_target = make_frame_target(std::move(script_));
}

std::vector<std::string> frame_options::read_frames() const {
  const bool inline_hex = parser_->given("--hex");
  try {
    if (inline_hex) return {script_.layout.frame_from_hex(source_)};
    const std::string contents = read_file(source_);
    return parser_->given("--frames") ? script_.layout.frames_from_stream(contents)
                                      : script_.layout.frames_from_lines(contents);
  } catch (const usage_error& mistake) {
    throw usage_error{fmt::format("{}: {}", inline_hex ? "--hex" : "'" + source_ + "'", mistake.what())};
  }
}

}  // namespace ringmux::load

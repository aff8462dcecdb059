#include <ringmux/core/log.hpp>
#include <ringmux/protocols/thrift/service.hpp>

namespace ringmux::thrift {
namespace {

/// Before Thrift 0.9.3, a one-way call is marked as an ordinary one, and its client would trip over an exception.
task<std::optional<bytes>> never_answering(task<std::optional<bytes>> work, std::string_view name) {
  try {
    co_await work;
  } catch (...) {
    log_current_exception(fmt::format("the one-way method {} failed", name));
  }
  co_return std::nullopt;
}

}  // namespace

void service::add(entry method) {
  const auto place = std::ranges::lower_bound(methods_, method.name, {}, &entry::name);
  if (place != methods_.end() && place->name == method.name)
    throw setup_error(fmt::format("the Thrift service already has a function for the method {}", method.name));
  methods_.insert(place, std::move(method));
}

task<std::optional<bytes>> service::operator()(const incoming& call) const {
  const auto name_of = [](const entry& method) { return std::string_view(method.name); };
  const auto found = std::ranges::lower_bound(methods_, call.name.view(), {}, name_of);
  if (found == methods_.end() || call.name != found->name)
    throw failure(refusal(exception::unknown_method, call.name.view()));
  if (found->has_reply) return found->answer(call);
  return never_answering(found->answer(call), found->name);
}

}  // namespace ringmux::thrift

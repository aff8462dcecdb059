#include <algorithm>
#include <ringmux/testing/stage_harness.hpp>

namespace ringmux::detail {

staged_end::staged_end(std::unique_ptr<format> protocol, const pipeline& stages, testing::from self)
    : protocol_(std::move(protocol)), self_(self) {
  const auto make_stages = [&] {
    for (const stage& each : stages)
      if (std::unique_ptr<stage_instance> made = each.instantiate()) stages_.push_back(std::move(made));
  };
  core_.spawn(make_stages).get();
}

staged_end::~staged_end() {
  core_.spawn([this] { stages_.clear(); }).get();
}

result<std::vector<bytes>> staged_end::run(direction way, const bytes& frame) {
  future<std::vector<bytes>> passed = core_.spawn(pass(way, frame));
  try {
    return passed.get();
  } catch (...) {
    return to_error(std::current_exception(), errc::failed, "a stage threw");
  }
}

task<std::vector<bytes>> staged_end::pass(direction way, bytes frame) {
  std::vector<bytes> frames;
  frames.push_back(sealed(frame, way));
  for (std::size_t step = 0; step < stages_.size(); ++step) {
    stage_instance& current = *stages_[way == direction::inbound ? step : stages_.size() - 1 - step];
    if (!current.handles(way)) continue;
    frame_list made;
    for (bytes& each : frames) {
      task<> rest = current.pass(way, each, made);
      if (rest.valid()) co_await rest;
    }
    frames.clear();
    for (const bytes& each : made) frames.push_back(sealed(each, way));
  }
  co_return frames;
}

bytes staged_end::sealed(const bytes& frame, direction way) const {
  const bool is_request = (way == direction::outbound) == (self_ == testing::from::client);
  return bytes::build(frame.size(), [&](std::span<char> copy) {
    std::ranges::copy(frame.view(), copy.begin());
    protocol_->seal(copy, copy.size(), is_request ? frame_kind::request : frame_kind::reply);
  });
}

}  // namespace ringmux::detail

#include <ringmux/testing/stage_harness.hpp>

#include "wire/stage_chain.hpp"

namespace ringmux::detail {

staged_end::staged_end(std::unique_ptr<format> protocol, const pipeline& stages, testing::from self)
    : protocol_(std::move(protocol)) {
  const frame_kind incoming = self == testing::from::client ? frame_kind::reply : frame_kind::request;
  core_.spawn([&] { stages_ = std::make_unique<stage_chain>(stages, *protocol_, incoming, default_max_frame_size); })
      .get();
}

staged_end::~staged_end() {
  core_.spawn([this] { stages_.reset(); }).get();
}

result<std::vector<bytes>> staged_end::run(direction way, const bytes& frame) {
  passage through{.way = way};
  try {
    stages_->make_length_true(through.frames.emplace_back(frame), way);
  } catch (const failure& unfit) {
    return unfit.error();
  }
  core_.spawn(stages_->run(through)).get();
  if (through.failure) return *through.failure;
  return std::vector<bytes>(through.frames.begin(), through.frames.end());
}

}  // namespace ringmux::detail

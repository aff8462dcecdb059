#include "callers.hpp"

#include <utility>

#include "workloads.hpp"

namespace ringmux::load {
namespace {

using clock = std::chrono::steady_clock;

// Some errors come back at once. Without a pause, their count would only tell the speed of this core.
constexpr std::chrono::milliseconds pause_after_error{10};

/// What the callers of one core share.
template <class Workload>
class crowd {
 public:
  crowd(const pool<typename Workload::protocol>& target, const plan& shared)
      : target_{&target},
        plan_{shared},
        body_{shared.size},
        next_token_{shared.first_token + this_core()},
        token_step_{core_count()} {}

  task<> caller() {
    Workload work;
    // One reading of the clock ends a call and starts the next. It is never the reactor's, which may be a batch old.
    clock::time_point started = clock::now();
    do {
      const std::uint64_t token = std::exchange(next_token_, next_token_ + token_step_);
      const auto reply = co_await work.call(*target_, body_, token);
      clock::time_point ended = clock::now();
      if (reply) {
        count_reply(Workload::is_right(reply.value(), body_, token), started, ended);
      } else {
        count_error(reply.error(), started, ended);
        if (!reached_) co_return;
        co_await sleep(pause_after_error);
        ended = clock::now();
      }
      started = ended;
    } while (started < plan_.end);
  }

  core_report take_report() && { return std::move(report_); }

 private:
  void count_reply(bool right, clock::time_point started, clock::time_point ended) {
    reached_ = true;
    if (!right) ++report_.counts.mismatched;
    if (!record_latency(started, ended) || !right) return;
    ++report_.counts.ok;
    report_.last_right_reply = ended;
  }

  void count_error(const error& failure, clock::time_point started, clock::time_point ended) {
    if (failure.kind() != errc::unreachable) reached_ = true;
    report_.counts.count(failure);
    // Leaving out the slowest calls would make a stall look good; taking in instant failures would too.
    if (failure.kind() == errc::timed_out) record_latency(started, ended);
  }

  /// Returns false, and records nothing, during the warm-up.
  bool record_latency(clock::time_point started, clock::time_point ended) {
    if (ended < plan_.warmup_end) return false;
    report_.counts.latency.record(ended - started);
    return true;
  }

  const pool<typename Workload::protocol>* target_;
  plan plan_;
  request_body body_;
  // The cores' tokens interleave, so that they differ even in a body too short for a whole one.
  std::uint64_t next_token_;
  std::uint64_t token_step_;
  bool reached_ = false;
  core_report report_;
};

template <class Workload>
class target_of final : public call_target {
 public:
  target_of(std::string_view address, const pool_options& options) : pool_{address, options} {}

  task<core_report> run_callers(const plan& shared) const override {
    crowd<Workload> here{pool_, shared};
    scope callers;
    for (std::size_t i = this_core(); i < shared.callers; i += core_count()) callers.spawn(here.caller());
    co_await callers.join();
    co_return std::move(here).take_report();
  }

 private:
  pool<typename Workload::protocol> pool_;
};

}  // namespace

std::unique_ptr<call_target> make_target(protocol_name protocol, std::string_view address,
                                         const pool_options& options) {
  switch (protocol) {
    case protocol_name::seq:
      break;
    case protocol_name::thrift:
      return std::make_unique<target_of<thrift_workload>>(address, options);
    case protocol_name::redis:
      return std::make_unique<target_of<redis_workload>>(address, options);
    case protocol_name::memcached:
      return std::make_unique<target_of<memcached_workload>>(address, options);
    case protocol_name::dns:
      return std::make_unique<target_of<dns_workload>>(address, options);
    case protocol_name::modbus:
      return std::make_unique<target_of<modbus_workload>>(address, options);
  }
  return std::make_unique<target_of<seq_workload>>(address, options);
}

}  // namespace ringmux::load

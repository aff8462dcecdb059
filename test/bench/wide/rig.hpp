// A client's core and a server's, and the timing of work on them.
#pragma once

#include <functional>
#include <ringmux/ringmux.hpp>

#include "machine.hpp"

namespace wide {

using namespace std::chrono_literals;
using ringmux::bytes;
using ringmux::future;
using ringmux::result;
using ringmux::seq;
using ringmux::task;

/// For each operation.
struct cost {
  nanoseconds wall{};
  nanoseconds client_cpu{};  ///< Of every thread but the server's.
  nanoseconds server_cpu{};
  double page_faults = 0;
};

/// Work is asked for about `count` operations, does at least one, and gives the number that it did.
using blocking_work = std::function<std::size_t(std::size_t count)>;
using task_work = std::function<task<std::size_t>(std::size_t count)>;

class rig {
 public:
  /// With a `run_length` of zero, work is done once, to see that it can be.
  rig(const ringmux::runtime_options& client_options, nanoseconds run_length);

  /// The median of three runs, after those that find how much work fills one. The first runs on this thread, and the
  /// second on the client's last core.
  [[nodiscard]] cost time_here(const blocking_work& work);
  [[nodiscard]] cost time(const task_work& work);

  ringmux::runtime client;
  ringmux::runtime server;

 private:
  struct timed_run {
    double operations;
    cost each;
  };

  [[nodiscard]] timed_run run_once(const blocking_work& work, double count) const;

  nanoseconds run_length_;
  clockid_t server_clock_;
};

}  // namespace wide

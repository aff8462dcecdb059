// Threads for work that blocks.
#pragma once

#include <cstddef>
#include <memory>
#include <ringmux/core/scheduler.hpp>

namespace ringmux::detail {

/// Starts a thread whenever none is free, up to a limit; past it, jobs wait in order. Any thread may use it.
class worker_pool {
 public:
  explicit worker_pool(std::size_t most_threads);
  worker_pool(const worker_pool&) = delete;
  worker_pool& operator=(const worker_pool&) = delete;

  /// Leaves busy threads to finish on their own, so that a slow name server does not hold up a program's exit.
  ~worker_pool();

  /// Throws `std::system_error` if there is no thread and none can be started.
  void run(job& work);

 private:
  struct state;
  std::shared_ptr<state> state_;
};

}  // namespace ringmux::detail

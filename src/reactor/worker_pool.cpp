#include "reactor/worker_pool.hpp"

#include <pthread.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

namespace ringmux::detail {

struct worker_pool::state {
  struct worker {
    std::thread thread;
    bool busy = false;
  };

  void work(worker& self) {
    pthread_setname_np(pthread_self(), "ringmux-worker");
    std::unique_lock lock(mutex);
    while (true) {
      while (!stopping && queue.empty()) {
        ++sleeping;
        arrived.wait(lock);
        --sleeping;
        summoned = false;
      }
      job* next = queue.pop_front();
      if (next == nullptr) return;
      self.busy = true;
      summon_one(lock);
      next->run();
      lock.lock();
      self.busy = false;
      --unfinished;
    }
  }

  /// Unlocks. One worker is woken at a time, and wakes the next before it starts if work is left. So no job waits
  /// behind one that blocks, and a burst of short ones does not cost a wake-up each.
  void summon_one(std::unique_lock<std::mutex>& lock) {
    const bool needed = !queue.empty() && sleeping > 0 && !std::exchange(summoned, true);
    lock.unlock();
    if (needed) arrived.notify_one();
  }

  std::size_t most_threads = 0;
  std::mutex mutex;
  std::condition_variable arrived;
  list<job> queue;
  std::deque<worker> workers;
  std::size_t unfinished = 0;
  std::size_t sleeping = 0;
  bool summoned = false;
  bool stopping = false;
};

worker_pool::worker_pool(std::size_t most_threads) : state_(std::make_shared<state>()) {
  state_->most_threads = most_threads;
}

worker_pool::~worker_pool() {
  {
    const std::scoped_lock lock(state_->mutex);
    state_->stopping = true;
    for (state::worker& each : state_->workers)
      if (each.busy || !state_->queue.empty()) each.thread.detach();
  }
  state_->arrived.notify_all();
  for (state::worker& each : state_->workers)
    if (each.thread.joinable()) each.thread.join();
}

void worker_pool::run(job& work) {
  std::unique_lock lock(state_->mutex);
  auto& workers = state_->workers;
  if (state_->unfinished >= workers.size() && workers.size() < state_->most_threads) {
    state::worker& added = workers.emplace_back();
    try {
      added.thread = std::thread([shared = state_, &added] { shared->work(added); });
    } catch (const std::system_error&) {
      workers.pop_back();
      if (workers.empty()) throw;
    }
  }
  state_->queue.push_back(work);
  ++state_->unfinished;
  state_->summon_one(lock);
}

}  // namespace ringmux::detail

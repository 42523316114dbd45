#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "tools/serve/registry.h"

namespace deepwood::serve {

// Refreshes a registry on a thread of its own, at intervals (unless that is 0) and on request.
// Thread-safe.
class Watcher {
 public:
  Watcher(Registry& registry, std::chrono::seconds interval);
  ~Watcher() { stop(); }

  void look_now();
  // Returns at once. A source that stalls may hold the thread a while longer.
  void stop();
  bool has_stopped() const { return stopped_; }

 private:
  bool await_turn();

  std::chrono::seconds interval_;
  std::mutex mutex_;
  std::condition_variable wanted_;
  bool asked_ = false;
  std::atomic<bool> stopping_{false};
  std::atomic<bool> stopped_{false};
  std::jthread thread_;
};

}  // namespace deepwood::serve

#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace deepwood {

// Threads that start on first use, and again in a forked child. Thread-safe.
class ThreadPool {
 public:
  // `threads` includes the caller's own; 0 means the cores that this process may use.
  explicit ThreadPool(size_t threads);
  ~ThreadPool();

  size_t size() const;

  // Calls work(0) on this thread, and work(1) to work(workers - 1) on pool threads that are or
  // become idle before work(0) returns; the others are skipped. So `work` should take tasks from a
  // shared counter. Returns when all calls have, and rethrows the first exception.
  void run(size_t workers, const std::function<void(size_t worker)>& work);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace deepwood

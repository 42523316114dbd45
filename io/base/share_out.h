#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>

#include "io/base/thread_pool.h"

namespace deepwood {

// Has up to `workers` threads take tasks in order. After a failure no more are started, and the
// earliest task's exception is thrown, so that the first bad row is the one that is named.
inline void share_out(ThreadPool& threads, size_t workers, size_t tasks,
                      const std::function<void(size_t worker, size_t task)>& work) {
  std::atomic<size_t> next{0};
  std::mutex mutex;
  std::exception_ptr failure;
  size_t failed_task = tasks;
  threads.run(std::min(workers, tasks), [&](size_t worker) {
    for (size_t task = 0; (task = next++) < tasks;) {
      try {
        work(worker, task);
      } catch (...) {
        next = tasks;
        const std::lock_guard lock(mutex);
        if (task < failed_task) failure = std::current_exception();
        failed_task = std::min(failed_task, task);
      }
    }
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace deepwood

#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "tools/serve/service.h"

namespace deepwood::serve {

// A request for predictions whose body has arrived.
class Task {
 public:
  virtual ~Task() = default;
  virtual Exchange& exchange() = 0;
  // Called on any thread, once the exchange is answered.
  virtual void done() = 0;
};

// Decides where requests are scored, and which together. Nothing ever waits for company: a batch is
// what arrived while the threads were busy. Thread-safe.
class Dispatcher {
 public:
  using Tasks = std::vector<std::shared_ptr<Task>>;

  Dispatcher(Service& service, size_t workers, size_t max_queue);
  ~Dispatcher();

  // Scores the quick ones on this thread. The others join the queue, or get 503 if it is full.
  void submit(Tasks tasks);

 private:
  void enqueue(const Tasks& tasks);
  Tasks take_batch();
  // Returns those that it passed over.
  Tasks run(const Tasks& batch, Effort effort) const;

  Service& service_;
  size_t max_queue_;
  std::mutex mutex_;
  std::condition_variable wanted_;
  std::deque<std::shared_ptr<Task>> queue_;
  bool stopping_ = false;
  std::vector<std::jthread> workers_;
};

}  // namespace deepwood::serve

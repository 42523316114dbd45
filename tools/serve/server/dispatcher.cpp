#include "tools/serve/server/dispatcher.h"

#include <algorithm>
#include <chrono>

namespace deepwood::serve {
namespace {

constexpr size_t kSmallBody = size_t{16} << 10;
constexpr size_t kMostBatchBytes = size_t{256} << 10;

// Of requests for predictions. A compressed body may be far larger than it seems.
bool is_small(const Exchange& exchange) {
  const HttpRequest& request = exchange.request;
  return !exchange.download && request.body.size() <= kSmallBody &&
         request.header("content-encoding").empty();
}

}  // namespace

Dispatcher::Dispatcher(Service& service, size_t workers, size_t max_queue)
    : service_(service), max_queue_(max_queue) {
  for (size_t i = 0; i < workers; ++i) {
    workers_.emplace_back([this] {
      for (Tasks batch; !(batch = take_batch()).empty(); batch.clear()) run(batch, Effort::kAny);
    });
  }
}

Dispatcher::~Dispatcher() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  wanted_.notify_all();
}

void Dispatcher::submit(Tasks tasks) {
  Tasks slow;
  std::erase_if(tasks, [&](const std::shared_ptr<Task>& task) {
    const Exchange& exchange = task->exchange();
    if (is_small(exchange) && exchange.model->is_quick()) return false;
    slow.push_back(task);
    return true;
  });
  enqueue(slow);
  if (!tasks.empty()) enqueue(run(tasks, Effort::kLight));
}

void Dispatcher::enqueue(const Tasks& tasks) {
  if (tasks.empty()) return;
  std::unique_lock lock(mutex_);
  const auto refused = tasks.begin() + std::min(tasks.size(), max_queue_ - queue_.size());
  queue_.insert(queue_.end(), tasks.begin(), refused);
  service_.counters().queued = queue_.size();
  lock.unlock();
  wanted_.notify_one();
  for (const std::shared_ptr<Task>& task : std::span(refused, tasks.end())) {
    task->exchange().refuse(503, "the queue is full; try again");
    task->done();
  }
}

// The oldest request, and if it is small, the other small ones for its model.
Dispatcher::Tasks Dispatcher::take_batch() {
  std::unique_lock lock(mutex_);
  wanted_.wait(lock, [&] { return stopping_ || !queue_.empty(); });
  if (queue_.empty()) return {};
  Tasks batch = {std::move(queue_.front())};
  queue_.pop_front();
  const Exchange& first = batch.front()->exchange();
  if (is_small(first)) {
    size_t bytes = 0;
    std::erase_if(queue_, [&](const std::shared_ptr<Task>& task) {
      const Exchange& other = task->exchange();
      if (bytes > kMostBatchBytes || other.model != first.model || !is_small(other)) {
        return false;
      }
      bytes += other.request.body.size();
      batch.push_back(task);
      return true;
    });
  }
  service_.counters().queued = queue_.size();
  if (!queue_.empty()) wanted_.notify_one();
  return batch;
}

Dispatcher::Tasks Dispatcher::run(const Tasks& batch, Effort effort) const {
  std::vector<Exchange*> exchanges;
  for (const std::shared_ptr<Task>& task : batch) exchanges.push_back(&task->exchange());
  const bool small = is_small(*exchanges.front());
  const auto start = std::chrono::steady_clock::now();
  service_.answer(exchanges, effort);
  const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
  Tasks passed_over;
  for (const std::shared_ptr<Task>& task : batch) {
    if (!task->exchange().is_answered()) {
      passed_over.push_back(task);
      continue;
    }
    if (small) task->exchange().model->note_seconds(spent.count() / std::ssize(batch));
    task->done();
  }
  return passed_over;
}

}  // namespace deepwood::serve

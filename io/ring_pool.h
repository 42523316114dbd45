#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "io/base/fork.h"
#include "io/block_source.h"
#include "io/file_read.h"

namespace deepwood {

// Lends each queue an io_uring ring, and keeps it afterwards for the next. Thread-safe.
class RingPool {
 public:
  RingPool();
  ~RingPool();

  // Null if no ring can be had. The pool and the file must outlive the queue.
  std::unique_ptr<ReadQueue> open_queue(const OpenFile& file);
  // Whether io_uring is switched off, or has been refused for good.
  bool refused() const { return refused_; }

 private:
  class Ring;
  class Queue;

  std::unique_ptr<Ring> take();
  void give_back(std::unique_ptr<Ring> ring) noexcept;

  std::atomic<bool> refused_;
  ForkSafeMutex mutex_;
  std::vector<std::unique_ptr<Ring>> idle_;
};

}  // namespace deepwood

#pragma once

#include <cstddef>
#include <memory>

#include "io/base/budget.h"
#include "io/base/thread_pool.h"
#include "io/block_cache.h"
#include "io/file_source.h"

namespace deepwood {

struct ContextOptions {
  size_t memory = 0;   // 0: a share of what the cgroup or host has free
  size_t threads = 0;  // 0: every core that the process may use
  IoMode io = IoMode::kAuto;
};

// What models share. Thread-safe, and usable in a forked child.
struct Context {
  explicit Context(const ContextOptions& options);

  IoMode io;
  Budget budget;
  BlockCache cache;
  ThreadPool threads;
  std::shared_ptr<RingPool> rings;
};

}  // namespace deepwood

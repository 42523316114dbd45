#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "io/base/budget.h"
#include "io/base/thread_pool.h"
#include "io/block_cache.h"
#include "io/file_source.h"
#include "src/engine/offload_devices.h"
#include "src/engine/scratch_pool.h"

namespace deepwood {

struct ContextOptions {
  size_t memory = 0;   // 0: a share of what the cgroup or host has free
  size_t threads = 0;  // 0: every core that the process may use
  IoMode io = IoMode::kAuto;
  std::string device = "auto";           // one of kDeviceNames
  size_t device_memory = 0;              // 0: what the device has free
  const DeviceModule* driver = nullptr;  // stands in for the device's module
};

// What models share. Thread-safe, and usable in a forked child.
struct Context {
  explicit Context(const ContextOptions& options);

  IoMode io;
  Budget budget;
  BlockCache cache;
  ScratchPool scratch{budget};
  ThreadPool threads;
  std::shared_ptr<RingPool> rings;
  Devices devices;
};

}  // namespace deepwood

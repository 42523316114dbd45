#pragma once

#include <exception>
#include <functional>
#include <optional>
#include <vector>

#include "src/engine/offload_model.h"
#include "src/engine/offload_stats.h"

namespace deepwood {

struct RowRange {
  size_t first = 0;
  size_t count = 0;
  bool reported = false;  // its bad rows were
};

// A job on a device.
struct DeviceRun {
  std::optional<RawRows> raw;  // if the device makes the keys
  SharedWork sharing;          // if it has feeders, the calling thread scores slices on the CPU
  std::function<void(const RowRange&)> on_cpu;
};

struct DeviceRunResult {
  DeviceWork work;
  size_t cpu_rows = 0;
  // Rows for the CPU, in order: those that the device suspects of being bad, and all that its
  // failure left. None lies beyond `failure`, which is to be thrown after them.
  std::vector<RowRange> undone;
  std::exception_ptr failure;
  std::optional<DeviceFailure> device_failure;
};

// No lane is running when it returns.
DeviceRunResult run_on_device(OffloadedModel& model, ThreadPool& threads, const Job& job,
                              const DeviceRun& run);

}  // namespace deepwood

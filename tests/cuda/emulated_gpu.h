#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>

#include "accel/cuda/gpu.h"

namespace deepwood::test {

// A GPU made of host memory, which runs the kernels' own code a thread at a time. It is as awkward
// as CUDA allows: new memory is poisoned, work waits until its stream is finished, and threads run
// last to first. A copy or launch that CUDA would refuse, or would not overlap, throws
// std::logic_error.
class EmulatedCard {
 public:
  struct Settings {
    size_t memory = size_t{1} << 30;
    size_t shared_memory = size_t{48} << 10;
    double bus_rate = 1e10;  // its clock runs by these two alone
    double thread_seconds = 1e-9;
  };

  // The card that `kEmulatedModule` opens.
  static EmulatedCard& instance();
  // Between tests.
  void reset(const Settings& chosen);

  gpu::Memory allocate(gpu::Place place, size_t bytes);
  // kElsewhere unless one allocation holds all of it.
  gpu::Place locate(const void* address, size_t bytes);
  // Throws kIo once `calls_to_failure` runs out, and from then on.
  void call();

  Settings settings;
  std::atomic<int64_t> calls_to_failure{INT64_MAX};
  std::atomic<bool> garbles{false};  // every copy to the host, from the device's streams
  std::atomic<size_t> opens{0};
  std::atomic<size_t> uploaded{0};  // by streams
  std::atomic<size_t> fetched{0};   // by Gpu::copy, to the host
  std::atomic<size_t> device_bytes{0};
  std::atomic<size_t> peak_device_bytes{0};
  std::atomic<size_t> busy_streams{0};
  std::atomic<size_t> peak_busy_streams{0};
  std::atomic<uint32_t> kernels_run{0};  // a bit for each of AnyKernel's types

 private:
  std::mutex mutex_;
  std::map<const std::byte*, std::pair<size_t, gpu::Place>> allocations_;
};

extern const DeviceModule kEmulatedModule;

}  // namespace deepwood::test

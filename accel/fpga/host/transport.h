#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

// How the driver reaches a forest processor. Registers are named by their offsets in the map.
namespace deepwood::fpga {

inline constexpr size_t kPageBytes = 4096;

// Memory of the device, and the host's copy of it. For one thread at a time.
class Buffer {
 public:
  virtual ~Buffer() = default;

  virtual std::byte* host() = 0;
  // Both move the first `bytes`, which is not 0.
  virtual void upload(size_t bytes) = 0;
  virtual void download(size_t bytes) = 0;
};

struct Argument {
  uint32_t offset = 0;
  uint32_t value = 0;
  Buffer* buffer = nullptr;  // if set, its address is the value
};

// A run that has been queued. Its destructor waits too, since the kernel writes to buffers.
class Running {
 public:
  virtual ~Running() = default;
  virtual void wait() = 0;
};

// Thread-safe. It outlives its buffers and runs.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual std::string name() const = 0;
  virtual size_t memory() const = 0;
  // For the pointer at that offset. `bytes` is a positive multiple of kPageBytes.
  virtual std::unique_ptr<Buffer> allocate(uint32_t offset, size_t bytes) = 0;
  // Null if the run is over already. A sound kernel needs at most `most_cycles`, stalls apart.
  virtual std::unique_ptr<Running> start(std::span<const Argument> arguments,
                                         uint64_t most_cycles) = 0;
};

}  // namespace deepwood::fpga

#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "accel/cuda/kernels/all.h"
#include "accel/offload/device.h"

// All that deepwood asks of CUDA. runtime.cpp passes each call on; tests put an emulator here, and
// so run everything else without a card. Failures throw.
namespace deepwood::gpu {

enum class Place : uint8_t { kElsewhere, kPinned, kDevice };

// Aligned to 256.
using Memory = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

// `count` runs of `bytes`, a pitch apart.
struct Copy {
  void* to;
  const void* from;
  size_t bytes;
  size_t count = 1;
  size_t to_pitch = 0;
  size_t from_pitch = 0;
};

// Work that runs in order, some time before `finish` returns. One thread at a time.
class Stream {
 public:
  static constexpr size_t kMarks = 4;

  // Waits for what is left.
  virtual ~Stream() = default;

  // Between pinned memory and the device. Neither copies nor launches may be empty.
  virtual void copy(const Copy& copy) = 0;
  virtual void launch(const AnyKernel& kernel) = 0;
  // Notes the time at which the work so far ends.
  virtual void mark(size_t index) = 0;
  virtual void finish() = 0;
  // After `finish`: from that mark to the next.
  virtual double seconds_after(size_t mark) = 0;
};

struct Facts {
  std::string name;
  size_t free_memory = 0;
  size_t multiprocessors = 1;
  size_t shared_memory = 0;  // the most for a block
};

// Thread-safe. It outlives its memory and its streams.
class Gpu {
 public:
  virtual ~Gpu() = default;

  virtual const Facts& facts() const = 0;
  // `bytes` is not 0.
  virtual Memory allocate(Place place, size_t bytes) = 0;
  virtual Place locate(const void* address) = 0;
  // Between any memories. It is complete on return.
  virtual void copy(void* to, const void* from, size_t bytes) = 0;
  virtual std::unique_ptr<Stream> make_stream() = 0;

  template <class T>
  Memory upload(const std::vector<T>& items) {
    const size_t bytes = items.size() * sizeof(T);
    if (bytes == 0) return nullptr;
    Memory memory = allocate(Place::kDevice, bytes);
    copy(memory.get(), items.data(), bytes);
    return memory;
  }
};

template <class T>
T* as(const Memory& memory) {
  return reinterpret_cast<T*>(memory.get());
}

// The driver, on any such GPU.
std::unique_ptr<Device> make_device(std::unique_ptr<Gpu> gpu);

}  // namespace deepwood::gpu

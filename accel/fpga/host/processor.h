#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "accel/fpga/host/transport.h"
#include "forest_map.h"

// The forest processor, as its host sees it.
namespace deepwood::fpga {

inline constexpr size_t kWordBytes = map::WORD_BITS / 8;
inline constexpr size_t kKeysInWord = map::WORD_BITS / map::KEY_BITS;

// The parameters that the kernel was built with.
struct Shape {
  uint32_t groups = 0;
  uint32_t lanes = 0;
  uint32_t nodes = 0;
  uint32_t features = 0;

  uint32_t engines() const { return groups * lanes; }
};

// What the engines hold while rows go by.
struct Load {
  Buffer* nodes = nullptr;
  uint64_t tag = 0;
  uint32_t node_words = 0;
  uint32_t row_words = 1;
  uint32_t trees = 1;  // in each engine
  uint32_t groups = 1;
};

// What one thread needs to run the kernel.
struct Workspace {
  std::unique_ptr<Buffer> keys;
  std::unique_ptr<Buffer> leaves;  // row by row, then tree by tree, then engine by engine
  std::unique_ptr<Buffer> report;
  uint32_t ticket = 0;
  std::unique_ptr<Running> running = nullptr;  // last, so that it ends before the buffers go
};

// Thread-safe.
class Processor {
 public:
  // Asks the kernel for its shape.
  explicit Processor(std::unique_ptr<Transport> transport);

  const Transport& transport() const { return *transport_; }
  const Shape& shape() const { return shape_; }

  std::unique_ptr<Buffer> allocate(uint32_t offset, size_t bytes);
  Workspace make_workspace(size_t key_bytes, size_t leaf_bytes);

  // From keys on the device to leaves on the device. `wait` returns the clock cycles that it took.
  void start(const Load& load, size_t rows, Workspace& workspace);
  uint64_t wait(Workspace& workspace) const;

 private:
  using Report = std::array<uint32_t, map::REPORT_FIELDS>;
  Report wait_for_report(Workspace& workspace) const;

  std::unique_ptr<Transport> transport_;
  Shape shape_;
  std::atomic<uint32_t> tickets_;
};

}  // namespace deepwood::fpga

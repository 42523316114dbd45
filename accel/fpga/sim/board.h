#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace deepwood::fpga {

// The kernel under Verilator, clock by clock, with a host on its control port and memory on its
// masters. Every register and memory starts with random bits. A breach of the AXI protocol throws
// kIo. For one thread at a time.
class Board {
 public:
  // Clocks from an address to its first data, and from the last data to its response.
  static constexpr uint64_t kMemoryLatency = 128;

  // Each AXI channel stalls in about `stall_percent` of the clocks, below 100.
  explicit Board(uint32_t stall_percent, uint32_t seed = 1);
  ~Board();

  // The kernel's access to any other address is answered with an error.
  void attach(uint64_t address, std::span<std::byte> memory);
  void detach_all();

  void write_register(uint32_t offset, uint32_t value);
  uint32_t read_register(uint32_t offset);
  bool interrupt() const;

  // Starts the kernel, and polls until it is done. Throws kIo if, stalls and the latency of memory
  // apart, that takes far more than `most_cycles`.
  void run(uint64_t most_cycles);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace deepwood::fpga

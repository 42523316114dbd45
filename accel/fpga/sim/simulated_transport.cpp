#include "accel/fpga/sim/simulated_transport.h"

#include <mutex>

#include "accel/fpga/sim/board.h"
#include "io/base/aligned_buffer.h"

namespace deepwood::fpga {
namespace {

// The host's memory is the device's too.
class SimulatedBuffer final : public Buffer {
 public:
  explicit SimulatedBuffer(size_t bytes) : memory(AlignedBuffer::mapped(bytes)) {}

  std::byte* host() override { return memory.data(); }
  void upload(size_t /*bytes*/) override {}
  void download(size_t /*bytes*/) override {}

  // Spread out, so that an overrun is a bus error even if the host put two buffers side by side.
  uint64_t address() const { return reinterpret_cast<uintptr_t>(memory.data()) << 8; }

  const AlignedBuffer memory;
};

class SimulatedTransport final : public Transport {
 public:
  SimulatedTransport(uint32_t stall_percent, uint32_t seed) : board_(stall_percent, seed) {}

  std::string name() const override { return "the simulated FPGA"; }
  size_t memory() const override { return size_t{8} << 30; }  // an Alveo U50's

  std::unique_ptr<Buffer> allocate(uint32_t /*offset*/, size_t bytes) override {
    return std::make_unique<SimulatedBuffer>(bytes);
  }

  std::unique_ptr<Running> start(std::span<const Argument> arguments,
                                 uint64_t most_cycles) override {
    const std::lock_guard lock(mutex_);
    board_.detach_all();
    for (const Argument& argument : arguments) {
      if (const auto* buffer = static_cast<const SimulatedBuffer*>(argument.buffer)) {
        board_.attach(buffer->address(), buffer->memory.span());
        board_.write_register(argument.offset, static_cast<uint32_t>(buffer->address()));
        board_.write_register(argument.offset + 4, buffer->address() >> 32);
      } else {
        board_.write_register(argument.offset, argument.value);
      }
    }
    board_.run(most_cycles);
    return nullptr;
  }

 private:
  std::mutex mutex_;
  Board board_;
};

}  // namespace

std::unique_ptr<Transport> open_simulator(uint32_t stall_percent, uint32_t seed) {
  return std::make_unique<SimulatedTransport>(stall_percent, seed);
}

}  // namespace deepwood::fpga

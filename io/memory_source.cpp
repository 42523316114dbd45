#include "io/memory_source.h"

#include <algorithm>
#include <utility>

#include "io/serial_queue.h"

namespace deepwood {
namespace {

class MemoryQueue final : public SerialQueue {
 public:
  explicit MemoryQueue(std::span<const std::byte> bytes) : bytes_(bytes) {}

 private:
  void carry_out(const Read& read) override {
    const auto rest = bytes_.subspan(read.offset);
    std::copy_n(rest.data(), std::min(rest.size(), read.buffer.size()), read.buffer.data());
  }

  std::span<const std::byte> bytes_;
};

class MemorySource final : public BlockSource {
 public:
  MemorySource(std::span<const std::byte> bytes, std::string name)
      : bytes_(bytes), name_(std::move(name)) {}

  const std::string& name() const override { return name_; }
  std::string_view method() const override { return "memory"; }
  uint64_t size() const override { return bytes_.size(); }
  ReadCost cost() const override { return {.latency = 1e-7, .per_read = 1e-7, .bandwidth = 1e10}; }
  std::unique_ptr<ReadQueue> open_queue() override { return std::make_unique<MemoryQueue>(bytes_); }

 private:
  std::span<const std::byte> bytes_;
  std::string name_;
};

}  // namespace

std::unique_ptr<BlockSource> open_memory_source(std::span<const std::byte> bytes,
                                                std::string name) {
  return std::make_unique<MemorySource>(bytes, std::move(name));
}

}  // namespace deepwood

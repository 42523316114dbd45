#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace deepwood {

// Offsets, sizes and buffers of reads are multiples of this.
inline constexpr size_t kReadAlignment = 4096;
// More reads in flight than this gain nothing.
inline constexpr size_t kMaxQueueDepth = 256;

struct Read {
  uint64_t offset = 0;
  std::span<std::byte> buffer;  // may reach past the end of the source, by less than the alignment
  uint64_t tag = 0;
};

// Reads in flight for one thread. Destruction waits for them, so that no buffer is written later.
class ReadQueue {
 public:
  virtual ~ReadQueue() = default;
  // How many reads may be in flight.
  virtual size_t depth() const = 0;
  virtual void submit(std::span<const Read> reads) = 0;
  // Blocks until a read is whole, and returns its tag. Short and interrupted reads are resumed.
  // Throws kIo on a failure, and kDamaged if the source has become shorter.
  virtual uint64_t wait() = 0;
};

// What reading costs, for deciding when to read through a gap.
struct ReadCost {
  double latency = 0;    // seconds for one read, alone
  double per_read = 0;   // seconds that one more read adds to a deep queue
  double bandwidth = 0;  // bytes a second
};

// Bytes that do not change. Thread-safe, and usable in a forked child.
class BlockSource {
 public:
  virtual ~BlockSource() = default;
  virtual const std::string& name() const = 0;  // for messages
  virtual std::string_view method() const = 0;  // such as "io_uring+direct"
  virtual uint64_t size() const = 0;
  virtual ReadCost cost() const = 0;
  // Cheap after the first time. The source must outlive the queue.
  virtual std::unique_ptr<ReadQueue> open_queue() = 0;
  // Drops any copy that would outlive the process, so that damage in it does not.
  virtual void forget() {}
};

}  // namespace deepwood

#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "io/block_source.h"

namespace deepwood {

struct Extent {
  uint64_t offset = 0;
  uint32_t size = 0;
  uint32_t tag = 0;
};

struct ReadCounters {
  std::atomic<uint64_t> reads{0};
  std::atomic<uint64_t> bytes{0};
};

// Turns many wanted extents into few reads: aligned, deduplicated, sorted, and merged wherever the
// source's cost says that reading through a gap is cheaper. One thread at a time.
class Fetcher {
 public:
  // The least staging for extents of up to `largest` bytes.
  static size_t least_staging(size_t largest);

  // `staging` is aligned to kReadAlignment. All three must outlive the fetcher, which holds
  // nothing else and costs nothing to make.
  Fetcher(BlockSource& source, std::span<std::byte> staging, ReadCounters& counters);

  // Calls `deliver` once for each extent, in any order, while later reads are in flight. The bytes
  // last until it returns. Reorders `extents`. Throws kDamaged for one that lies outside the
  // source. After any exception no read is in flight, and the fetcher can be used again.
  void fetch(std::span<Extent> extents,
             const std::function<void(uint32_t tag, std::span<const std::byte>)>& deliver);

 private:
  BlockSource& source_;
  std::span<std::byte> staging_;
  ReadCounters& counters_;
};

}  // namespace deepwood

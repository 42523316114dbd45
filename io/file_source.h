#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "io/block_source.h"

namespace deepwood {

enum class IoMode : uint8_t {
  kAuto,      // direct where the file system allows it
  kDirect,    // or an error
  kBuffered,  // through the page cache, which processes share
};

// Typical of flash. Measuring the device would cost more than a first prediction does.
inline constexpr ReadCost kFlashCost{.latency = 80e-6, .per_read = 5e-6, .bandwidth = 2e9};

// The io_uring rings of a context, made on first use and again in a forked child. Thread-safe.
class RingPool;
std::shared_ptr<RingPool> make_ring_pool();

// Reads through io_uring, or with pread where that is refused or DEEPWOOD_IO_URING=0. It holds the
// file open, so replacing the path changes nothing.
std::unique_ptr<BlockSource> open_file_source(const std::string& path, IoMode mode,
                                              std::shared_ptr<RingPool> rings);

}  // namespace deepwood

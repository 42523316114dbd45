#pragma once

#include <atomic>
#include <cstdint>

namespace deepwood::test {

// What the system does wrong. The linker sends this program's calls through system_faults.cpp.
struct SystemFaults {
  // Each counts down, and is off while negative.
  std::atomic<int64_t> allocations_left{-1};  // then one `new` or `mmap` fails
  std::atomic<int64_t> disk_space{-1};        // in bytes; then every write gets ENOSPC
  // While set, `pread` gets EINTR or a few bytes, and is counted.
  std::atomic<bool> stutter{false};
  std::atomic<uint64_t> stutters{0};
};

extern SystemFaults system_faults;

}  // namespace deepwood::test

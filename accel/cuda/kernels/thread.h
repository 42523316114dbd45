#pragma once

#include <cstddef>
#include <cstdint>

#include "accel/kernel.h"
#include "layout/format/bytes.h"

// A kernel is a struct of arguments, whose `run` is one thread's work. No thread waits for another
// or touches its memory, shared memory included, so running them one by one on the host is exact.
namespace deepwood::gpu {

inline constexpr uint32_t kBlockThreads = 128;
// Trees that a thread walks at once, so that their loads overlap.
inline constexpr uint32_t kTreesAtOnce = 4;

constexpr size_t blocks_for(size_t threads) {
  return (threads + kBlockThreads - 1) / kBlockThreads;
}

struct Thread {
  uint32_t block;
  uint32_t index;     // in the block
  std::byte* shared;  // the block's, aligned to 16

  DEEPWOOD_ANYWHERE size_t in_grid() const { return size_t{block} * kBlockThreads + index; }
};

template <class T>
DEEPWOOD_ANYWHERE const T* array_at(const std::byte* base, size_t offset) {
  return reinterpret_cast<const T*>(base + offset);
}

template <class Real>
DEEPWOOD_ANYWHERE Real& sum_of(const Sums& sums, size_t sum, size_t row) {
  return reinterpret_cast<Real*>(sums.data + sum * sums.stride)[row];
}

}  // namespace deepwood::gpu

#pragma once

#include "accel/cuda/kernels/thread.h"
#include "layout/format/cell.h"

// Shallow trees, on keys that are ranked to bytes. A column is up to 255 thresholds of one slot
// that send a missing value the same way, and a row's rank is how many of them it goes right at.
//
// Ranks lie in tiles of a block's rows. A tile has a word for each four columns and row, row after
// row, so that a thread has one bank of shared memory to itself, whichever column it asks for.
namespace deepwood::gpu {

inline constexpr uint32_t kWordRowBytes = 4 * kBlockThreads;

constexpr size_t rank_offset(size_t column) { return column / 4 * kWordRowBytes + column % 4; }

struct RankColumn {
  uint32_t test = 0;
  uint32_t first = 0;  // of its thresholds, which ascend
  uint32_t count = 0;
};

// A thread for each word.
template <class Key>
struct RankKeys {
  const Key* keys;  // row after row
  uint32_t slots;
  size_t rows;
  const RankColumn* columns;
  const Key* thresholds;
  uint32_t words;
  uint32_t* ranks;

  size_t blocks() const { return blocks_for(rows) * words; }
  static size_t shared_bytes() { return 0; }

  DEEPWOOD_ANYWHERE void run(const Thread& thread) const {
    const size_t row = size_t{thread.block / words} * kBlockThreads + thread.index;
    if (row >= rows) return;
    uint32_t word = 0;
    for (uint32_t byte = 0; byte < 4; ++byte) {
      const RankColumn column = columns[thread.block % words * 4 + byte];
      if (column.count == 0) break;
      const Key key = keys[row * slots + (column.test >> kSlotShift)];
      uint32_t rank = 0;
      for (uint32_t step = 128; step > 0; step /= 2) {
        const uint32_t next = rank + step;
        if (next <= column.count &&
            is_above(key, thresholds[column.first + next - 1], column.test)) {
          rank = next;
        }
      }
      word |= rank << 8 * byte;
    }
    ranks[thread.in_grid()] = word;
  }
};

// A split is rank_offset(column) << 8 | the place of its threshold in the column.
DEEPWOOD_ANYWHERE bool goes_right(uint32_t split, const uint8_t* ranks) {
  return ranks[split >> 8] > (split & 0xFF);
}

// kTreesAtOnce trees, `stride` nodes and `stride` values apart. Spare ones add -0.0, which changes
// no sum.
struct alignas(16) TreeGroup {
  uint32_t nodes;  // both in bytes, from the start of the image
  uint32_t values;
  uint32_t stride;
  uint32_t depth;
};

// Groups that add to one sum, in order.
struct GroupRun {
  uint32_t end;
  uint32_t sum;
  Precision precision;
};

// Trees padded to be complete, in heap order from node 1: no links, and no branches.
struct Perfect {
  DEEPWOOD_ANYWHERE static void find_values(const std::byte* image, const TreeGroup& group,
                                            const uint8_t* ranks, uint32_t (&at)[kTreesAtOnce]) {
    const auto* nodes = array_at<uint32_t>(image, group.nodes);
    for (uint32_t& node : at) node = 1;
    for (uint32_t level = 0; level < group.depth; ++level) {
      for (uint32_t t = 0; t < kTreesAtOnce; ++t) {
        at[t] = 2 * at[t] + (goes_right(nodes[t * group.stride + at[t]], ranks) ? 1 : 0);
      }
    }
    for (uint32_t& node : at) node -= group.stride;
  }
};

// Irregular trees, with links. A leaf leads to itself.
struct Linked {
  struct alignas(8) Node {
    uint32_t split;
    uint16_t left;
    uint16_t right;
  };

  DEEPWOOD_ANYWHERE static void find_values(const std::byte* image, const TreeGroup& group,
                                            const uint8_t* ranks, uint32_t (&at)[kTreesAtOnce]) {
    const auto* nodes = array_at<Node>(image, group.nodes);
    for (uint32_t& node : at) node = 0;
    for (uint32_t moved = 1; moved != 0;) {
      moved = 0;
      for (uint32_t t = 0; t < kTreesAtOnce; ++t) {
        const Node node = nodes[t * group.stride + at[t]];
        const uint32_t next = goes_right(node.split, ranks) ? node.right : node.left;
        moved |= next ^ at[t];
        at[t] = next;
      }
    }
  }
};

// A thread takes one row through every tree, with its sum in a register. If `kShared`, it first
// copies the row's ranks to shared memory.
template <class Form, bool kShared>
struct ScoreShallow {
  const std::byte* image;
  const TreeGroup* groups;
  const GroupRun* runs;
  uint32_t run_count;
  const uint32_t* ranks;
  uint32_t words;
  size_t rows;
  Sums sums;

  size_t blocks() const { return blocks_for(rows); }
  size_t shared_bytes() const { return kShared ? size_t{words} * kWordRowBytes : 0; }

  DEEPWOOD_ANYWHERE void run(const Thread& thread) const {
    if (thread.in_grid() >= rows) return;
    const uint32_t* own = ranks + size_t{thread.block} * words * kBlockThreads + thread.index;
    if constexpr (kShared) {
      uint32_t* copy = reinterpret_cast<uint32_t*>(thread.shared) + thread.index;
      for (uint32_t w = 0; w < words; ++w) copy[w * kBlockThreads] = own[w * kBlockThreads];
      own = copy;
    }
    const auto* bytes = reinterpret_cast<const uint8_t*>(own);
    for (uint32_t r = 0, begin = 0; r < run_count; begin = runs[r++].end) {
      if (runs[r].precision == Precision::kFloat32) {
        add(begin, runs[r].end, bytes, sum_of<float>(sums, runs[r].sum, thread.in_grid()));
      } else {
        add(begin, runs[r].end, bytes, sum_of<double>(sums, runs[r].sum, thread.in_grid()));
      }
    }
  }

  template <class Real>
  DEEPWOOD_ANYWHERE void add(uint32_t begin, uint32_t end, const uint8_t* own, Real& to) const {
    Real sum = to;
    for (uint32_t g = begin; g < end; ++g) {
      const TreeGroup group = groups[g];
      uint32_t at[kTreesAtOnce];
      Form::find_values(image, group, own, at);
      const Real* values = array_at<Real>(image, group.values);
      for (uint32_t t = 0; t < kTreesAtOnce; ++t) sum += values[t * group.stride + at[t]];
    }
    to = sum;
  }
};

}  // namespace deepwood::gpu

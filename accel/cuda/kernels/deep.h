#pragma once

#include <span>

#include "accel/cuda/kernels/thread.h"
#include "accel/leaves.h"
#include "layout/format/cell.h"

// Any tree, on the CPU's own keys. One kernel finds leaves, with the rows of a few trees running at
// a time so that those stay in the cache; another adds them, in order.
namespace deepwood::gpu {

inline constexpr uint32_t kLeafBit = uint32_t{1} << 31;

template <class Key>
struct alignas(sizeof(Key) == 4 ? 16 : 8) Split {
  Key threshold;  // or the position of a set, in words
  uint32_t test;
  uint32_t left;  // a split, or kLeafBit | a leaf's number
  uint32_t right;
};

// Its parts, in bytes from the start of its piece of the model.
struct DeepTree {
  size_t splits = 0;
  size_t sets = 0;
  size_t leaves = 0;  // weighted values, as doubles; or, after a zero, where each leaf's terms end
  size_t terms = 0;   // weighted, in vector leaves
  double weight = 1;
  Destination to;
  uint32_t root = 0;  // as a split's child
};

// A number for each tree and row, tree after tree.
struct Terminals {
  std::byte* data;
  size_t rows;
  bool narrow;  // 16 bits each, and not 32

  DEEPWOOD_ANYWHERE uint32_t get(size_t tree, size_t row) const {
    const size_t at = tree * rows + row;
    return narrow ? array_at<uint16_t>(data, 0)[at] : array_at<uint32_t>(data, 0)[at];
  }
  DEEPWOOD_ANYWHERE void put(size_t tree, size_t row, uint32_t leaf) const {
    if (narrow) {
      reinterpret_cast<uint16_t*>(data)[tree * rows + row] = static_cast<uint16_t>(leaf);
    } else {
      reinterpret_cast<uint32_t*>(data)[tree * rows + row] = leaf;
    }
  }
};

struct DeepPiece {
  const std::byte* image;
  const DeepTree* trees;
  uint32_t count;
};

// A thread takes one row down kTreesAtOnce trees. If `kShared`, it first copies the row's keys to
// shared memory.
template <class Key, bool kShared>
struct FindLeaves {
  DeepPiece piece;
  const Key* keys;  // row after row
  uint32_t slots;
  Terminals found;

  size_t blocks() const {
    return blocks_for(found.rows) * ((piece.count + kTreesAtOnce - 1) / kTreesAtOnce);
  }
  size_t shared_bytes() const { return kShared ? size_t{slots} * kBlockThreads * sizeof(Key) : 0; }

  DEEPWOOD_ANYWHERE void run(const Thread& thread) const {
    const auto tiles = static_cast<uint32_t>(blocks_for(found.rows));
    const size_t row = size_t{thread.block % tiles} * kBlockThreads + thread.index;
    if (row >= found.rows) return;
    const Key* own = keys + row * slots;
    if constexpr (kShared) {
      Key* copy = reinterpret_cast<Key*>(thread.shared) + thread.index;
      for (uint32_t slot = 0; slot < slots; ++slot) copy[slot * kBlockThreads] = own[slot];
      own = copy;
    }
    const uint32_t first = thread.block / tiles * kTreesAtOnce;
    const Split<Key>* splits[kTreesAtOnce];
    uint32_t at[kTreesAtOnce];
    for (uint32_t t = 0; t < kTreesAtOnce; ++t) {
      const bool exists = first + t < piece.count;
      splits[t] = array_at<Split<Key>>(piece.image, exists ? piece.trees[first + t].splits : 0);
      at[t] = exists ? piece.trees[first + t].root : kLeafBit;
    }
    for (uint32_t ended = 0; (ended & kLeafBit) == 0;) {
      Split<Key> next[kTreesAtOnce] = {};
      for (uint32_t t = 0; t < kTreesAtOnce; ++t) {
        if ((at[t] & kLeafBit) == 0) next[t] = splits[t][at[t]];
      }
      ended = kLeafBit;
      for (uint32_t t = 0; t < kTreesAtOnce; ++t) {
        if ((at[t] & kLeafBit) == 0) at[t] = step(next[t], own, first + t);
        ended &= at[t];
      }
    }
    for (uint32_t t = 0; t < kTreesAtOnce; ++t) {
      if (first + t < piece.count) found.put(first + t, row, at[t] & ~kLeafBit);
    }
  }

  DEEPWOOD_ANYWHERE uint32_t step(const Split<Key>& split, const Key* own, uint32_t tree) const {
    const Key key = own[(split.test >> kSlotShift) * (kShared ? kBlockThreads : 1)];
    if ((split.test & kSetTest) == 0) {
      return is_above(key, split.threshold, split.test) ? split.right : split.left;
    }
    const std::byte* set = piece.image + piece.trees[tree].sets + 4 * size_t(split.threshold);
    return is_member(key, set, split.test) ? split.right : split.left;
  }
};

// A thread for each row.
struct AddLeaves {
  DeepPiece piece;
  Terminals found;
  const double* raw;  // as in KeyBlock
  uint32_t raw_count;
  Sums sums;

  size_t blocks() const { return blocks_for(found.rows); }
  static size_t shared_bytes() { return 0; }

  DEEPWOOD_ANYWHERE void run(const Thread& thread) const {
    const size_t row = thread.in_grid();
    for (uint32_t t = 0; t < piece.count && row < found.rows; ++t) {
      if (piece.trees[t].to.precision == Precision::kFloat32) {
        add<float>(piece.trees[t], found.get(t, row), row);
      } else {
        add<double>(piece.trees[t], found.get(t, row), row);
      }
    }
  }

  template <class Real>
  DEEPWOOD_ANYWHERE void add(const DeepTree& tree, uint32_t leaf, size_t row) const {
    if (tree.to.leaf_kind == LeafKind::kScalar) {
      const double value = array_at<double>(piece.image, tree.leaves)[leaf];
      sum_of<Real>(sums, tree.to.sum, row) += static_cast<Real>(value);
      return;
    }
    const uint32_t* bounds = array_at<uint32_t>(piece.image, tree.leaves) + leaf;
    const std::span terms(array_at<Term>(piece.image, tree.terms) + bounds[0],
                          bounds[1] - bounds[0]);
    if (tree.to.leaf_kind == LeafKind::kLinear) {
      const double value = linear_value(terms, raw + row * raw_count);
      sum_of<Real>(sums, tree.to.sum, row) +=
          static_cast<Real>(weighted(value, tree.weight, tree.to.precision));
      return;
    }
    for (const Term& term : terms) {
      sum_of<Real>(sums, tree.to.sum + term.index, row) += static_cast<Real>(term.value);
    }
  }
};

}  // namespace deepwood::gpu

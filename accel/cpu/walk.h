#pragma once

#include <cstdint>
#include <vector>

#include "accel/kernel.h"

// The interleaved walk, which suits any model. Hundreds of walks are in flight, of many rows in one
// tree or of a few rows in many. Each takes one step in turn and prefetches its next node, so that
// neither a branch nor a cache miss is waited for.
namespace deepwood {

inline constexpr size_t kWalksInFlight = 512;

// From its low bits up, a split's link has its test; whether each child is a leaf; and the distance
// to the left child, which the right one follows. A leaf's first eight bytes are its weighted value
// as a double, or a TermRun.
template <class Key, class Link>
struct WalkNode {
  Key threshold;  // or the position of a set, in words
  Link link;
};

struct TermRun {
  uint32_t first;
  uint32_t count;
};

struct WalkTree {
  uint32_t root;
  Destination to;
  double weight;  // for linear leaves; the others include it
};

template <class Key, class Link>
struct WalkProgram {
  const WalkNode<Key, Link>* nodes = nullptr;
  uint32_t test_bits = 0;
  size_t raw_count = 0;
  std::vector<WalkTree> trees;
  std::vector<uint32_t> sets;
  std::vector<Term> terms;
};

template <class Key>
struct Walks {
  const Key* rows[kWalksInFlight];
  uint32_t nodes[kWalksInFlight];
  uint16_t active[kWalksInFlight];
};

// For Routines::walk_cell, on cells of up to that many bytes. A split takes at least two.
inline size_t cell_scratch_size(size_t cell_bytes) {
  return sizeof(Walks<int64_t>) + std::min<size_t>(cell_bytes + 1, 1 << 15) * 16;
}

std::optional<Forecast> forecast_walk(const Isa&, const Schema&, std::span<const TreeEntry>);
std::unique_ptr<Kernel> make_walk(const Isa&, const Schema&, std::span<const TreeEntry>);

}  // namespace deepwood

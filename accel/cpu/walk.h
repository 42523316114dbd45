#pragma once

#include <cstdint>
#include <vector>

#include "accel/cpu/linear_leaves.h"
#include "accel/kernel.h"

// The interleaved walk, which suits any model. Hundreds of walks are in flight, of many rows in one
// tree or of a few rows in many. Each takes one step in turn and prefetches its next node, so that
// neither a branch nor a cache miss is waited for.
namespace deepwood {

inline constexpr size_t kWalksInFlight = 512;

// From its low bits up, a split's link has its test; whether each child is a leaf; and the distance
// to the left child, which the right one follows.
template <class Key, class Link>
struct WalkNode {
  Key threshold;  // or the position of a set, in words
  Link link;
};

struct WalkTree {
  Destination to;
  uint32_t alike;  // how many trees in a row, from this one on, have that destination
  double weight;   // for linear leaves; the others include it
};

// A leaf is eight bytes among the nodes: its weighted value as a double, or a TermRun.
struct WalkProgram {
  const std::byte* nodes = nullptr;
  uint32_t test_bits = 0;
  size_t raw_count = 0;
  std::vector<uint32_t> roots;  // by tree
  std::vector<WalkTree> trees;
  std::vector<uint32_t> sets;
  std::vector<Term> terms;
};

struct Walks {
  const std::byte* rows[kWalksInFlight];  // their keys
  uint32_t nodes[kWalksInFlight];
  uint16_t active[kWalksInFlight];
};

// For Routines::walk_cell, on cells of up to that many bytes. A split takes at least two.
inline size_t cell_scratch_size(size_t cell_bytes) {
  return sizeof(Walks) + std::min<size_t>(cell_bytes + 1, 1 << 15) * 16;
}

std::optional<Forecast> forecast_walk(const Isa&, const Schema&, std::span<const TreeEntry>);
std::unique_ptr<Kernel> make_walk(const Isa&, const Schema&, std::span<const TreeEntry>);

}  // namespace deepwood

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "layout/model/tree.h"

namespace deepwood {

// The part of a tree that a device holds.
struct HotTop {
  static constexpr uint32_t kNoCell = UINT32_MAX;

  // One of the top's leaves: a leaf of the whole tree, or an exit.
  struct Terminal {
    uint32_t leaf = 0;        // its number in the whole tree
    uint32_t cell = kNoCell;  // of an exit: a cell that all its rows reach
  };

  Tree tree;  // with nodes, sets and covers
  std::vector<Terminal> terminals;
};

struct TopLimits {
  size_t splits = SIZE_MAX;
  size_t depth = SIZE_MAX;
  size_t (*split_cost)(const Tree&, const Node&) = nullptr;  // null: 1
  size_t set_codes = SIZE_MAX;                               // the size of Tree::sets
};

// What `cut_hot_top` holds at most, with its result.
size_t memory_to_cut(size_t splits, size_t set_codes);

// Keeps the cells that most training rows reached, each as a whole while the limits allow, since
// the CPU can take over only at the start of one. `cell_roots` has the node at which each cell
// starts, the root among them. The tree has its covers.
HotTop cut_hot_top(const Tree& tree, std::span<const uint32_t> cell_roots, const TopLimits& limits);

}  // namespace deepwood

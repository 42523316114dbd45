#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "layout/format/cell.h"
#include "layout/model/tree.h"

namespace deepwood {

// What decides the size of a cell. Parts of a cell add up.
struct CellContents {
  uint32_t splits = 0;
  uint32_t exits = 0;
  uint32_t leaves = 0;          // stored in the cell
  uint32_t dictionary_end = 0;  // past the last place in the dictionary that it uses
  uint32_t greatest_test = 0;
  LeafFormat leaf_format = LeafFormat::kFloat32;
  uint64_t key_bits = 0;  // set in any threshold, aligned to the top
  uint64_t terms = 0;
  uint64_t set_words = 0;

  CellContents& operator+=(const CellContents& other);
  CellHeader header() const;
  size_t size() const;
};

struct CellPlan {
  uint32_t root = 0;   // a node of the tree
  uint32_t level = 0;  // above that of every cell that it exits to
  double visits = 0;   // the share of rows that reach it
  CellContents contents;
};

// The most bytes in a cell without exits, and in one with them.
struct CellLimits {
  CellLimits(size_t both) : CellLimits(both, both) {}
  CellLimits(size_t lowest, size_t canopy) : lowest(lowest), canopy(canopy) {}

  size_t lowest;
  size_t canopy;
};

// A subtree this small costs its parent little more than an exit would, and stays there.
inline constexpr size_t kTinyCell = 96;

// Cuts a tree into cells within the limits, unless a single split or leaf is larger. Level 0
// has the largest subtrees that fit; what is above them is cut in the same way, so a path meets as
// few cells as it can. The cells come by level, the likeliest first, and the root's is last.
//
// By leaf, `places` are those in the dictionary, and `visits` add up to one.
std::vector<CellPlan> cut_into_cells(const Tree& tree, std::span<const uint16_t> places,
                                     std::span<const double> visits, Precision keys,
                                     CellLimits limits);

}  // namespace deepwood

#pragma once

#include <span>
#include <vector>

#include "io/base/budget.h"
#include "layout/write/cutter.h"
#include "layout/write/outline.h"

namespace deepwood {

// A node of a tree as the box index has it.
struct Region {
  Box box;
  uint16_t padding = 0;
  uint32_t cell = 0;   // that the node is in
  uint64_t node = 0;   // sets it apart from the tree's other regions
  uint64_t place = 0;  // on the curve
};

// Where a tree's cells lie in a space. Cells have the numbers of their plans.
struct CellMap {
  std::vector<uint32_t> parents;
  std::vector<uint64_t> places;  // on the curve
  // By cell. Every row reaches the node of exactly one, or there are none.
  std::vector<Region> regions;
  Reservation memory;
};

// Regions are as low in the tree as is of use. None is empty, and a subtree whose first split the
// space cannot tell has just one, since each of its rows would find several.
CellMap map_cells(const Tree& tree, std::span<const CellPlan> plans, const Space& space,
                  const Crowd& crowd, Budget& budget);

}  // namespace deepwood

#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "layout/read/unit_reader.h"
#include "src/engine/cell_store.h"

namespace deepwood {

// At least `least`, and as much of `wanted` as is left beside the canopy.
inline Reservation take_working_memory(const CellStore& store, size_t least, size_t wanted,
                                       std::string_view purpose) {
  Budget& budget = store.context.budget;
  const size_t spare = budget.limit() - std::min(budget.limit(), store.file.memory_size());
  const size_t canopy = std::min(store.canopy_memory(), spare / 4 * 3);
  const size_t most = std::max(least, std::min(wanted, spare - canopy));
  budget.reclaim(most, BlockCache::kNormalRank + 1);
  return budget.reserve_working(least, most, purpose);
}

// `Size` is that of a walk through the stored cells: rows, trees, staging and cells_per_tree.
template <class Size>
Size least_walk_size(const WoodFile& file) {
  Size least;
  least.staging = UnitReader::least_staging(file);
  for (const TreeEntry& tree : file.tables().trees) {
    least.cells_per_tree = std::max<size_t>(least.cells_per_tree, tree.cells);
  }
  return least;
}

// Reserves needed(size, workers), having lowered both as far as the budget asks. Rows go last,
// since they share their reads.
template <class Size, class Needed>
Reservation fit_walk(const CellStore& store, std::string_view purpose, const Size& least,
                     Size& size, size_t& workers, const Needed& needed) {
  Reservation memory = take_working_memory(store, needed(least, 1), needed(size, workers), purpose);
  while (needed(size, workers) > memory.size()) {
    const size_t staging_share = memory.size() / workers / (size.rows < 64 ? 2 : 8);
    if (size.staging > std::max(least.staging, staging_share)) {
      size.staging = std::max(least.staging, size.staging / 4 * 3);
    } else if (size.trees > 1) {
      size.trees = size.trees * 3 / 4;
    } else if (workers > 1 && size.rows <= 256) {
      workers /= 2;
    } else if (size.rows > 1) {
      size.rows = size.rows * 3 / 4;
    } else {
      size = least;
    }
  }
  return memory;
}

}  // namespace deepwood

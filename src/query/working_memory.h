#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "src/engine/cell_store.h"

namespace deepwood {

// At least `least`, and as much of `wanted` as cached cells can make way for, short of the whole
// budget.
inline Reservation take_working_memory(const CellStore& store, size_t least, size_t wanted,
                                       std::string_view purpose) {
  Budget& budget = store.context.budget;
  const size_t spare = budget.limit() - std::min(budget.limit(), store.file.memory_size());
  const size_t canopy = std::min(store.canopy_memory(), spare / 2);
  const size_t most = std::max(least, std::min(wanted, spare - canopy));
  budget.reclaim(most, BlockCache::kNormalRank + 1);
  return budget.reserve_working(least, most, purpose);
}

}  // namespace deepwood

#pragma once

#include <memory>

#include "src/engine/cell_store.h"
#include "src/engine/chunk.h"
#include "src/engine/descent.h"

namespace deepwood {

// How a job that is scored from stored cells shares out its memory.
struct StoredPlan {
  // If it is set, rows are taken along its curve, in runs that each go through all the trees.
  std::shared_ptr<const BoxIndex> index;
  Locator locator = Locator::kCanopy;
  Reservation memory;
  size_t chunk_rows = 1;
  size_t workers = 1;
  Descent::Size descent;  // each worker's; its rows are a run's, or else the chunk's
  bool keeps_leaves = true;
};

// The working memory of the smallest plan.
size_t least_stored_memory(const WoodFile& file, bool leaf_ids);

// Takes the largest chunks that the budget holds without pushing out the canopy.
StoredPlan plan_stored(const CellStore& store, const Job& job);

}  // namespace deepwood

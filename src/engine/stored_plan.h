#pragma once

#include "src/engine/cell_store.h"
#include "src/engine/chunk.h"
#include "src/engine/descent.h"

namespace deepwood {

// How a job that is scored from stored cells shares out its memory.
struct StoredPlan {
  Reservation memory;
  size_t workers = 1;
  Descent::Size descent;  // each worker's; its rows are the chunk's
  bool keeps_leaves = true;
};

// The working memory of the smallest plan.
size_t least_stored_memory(const WoodFile& file, bool leaf_ids);

// Takes the largest chunks that the budget holds without pushing out the canopy.
StoredPlan plan_stored(const CellStore& store, const Job& job);

}  // namespace deepwood

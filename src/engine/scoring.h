#pragma once

#include "src/engine/cell_store.h"
#include "src/engine/chunk.h"

// The two ways to run a job.
namespace deepwood {

// From the cells as they are stored. Threads share a chunk's rows and take turns at its trees, so
// that it reads a cell once. It serves every output.
void score_stored(const CellStore& store, const Job& job);

// On a kernel that holds the model. Threads take chunks. Returns false, having done nothing, if the
// budget has no room beside the kernel.
bool score_resident(Context& context, const Kernel& kernel, const Job& job);

// Adds a tree's results, as a Descent leaves them, to the rows' sums.
void add_results(const double* results, const Destination& to, size_t rows, const Sums& sums);

}  // namespace deepwood

#pragma once

#include "src/engine/cell_store.h"
#include "src/engine/chunk.h"

namespace deepwood {

// Whether the job should be scored in rounds if it is not scored in RAM. Throws kInvalidArgument if
// it asks for an early exit that the model or the output cannot have.
bool exits_early(const CellStore& store, const Job& job);

// Scores from the stored cells, some trees at a time, and drops each row once it is settled.
// Returns false, having done nothing, if the budget has no room for that, or the leaves no limits.
bool score_in_rounds(const CellStore& store, const Job& job);

}  // namespace deepwood

#pragma once

#include <optional>
#include <vector>

#include "io/atomic_file.h"
#include "src/repo/module/inventory.h"
#include "src/repo/module/store.h"

namespace deepwood::repo {

// A .wood file whose first part is borrowed from packs, and whose rest is its own.
struct Assembly {
  std::vector<Loan> loans;
  uint64_t own_offset = 0;
  Totals own_totals;
  // Pages of its own schema and dictionary that an earlier pack has already.
  std::vector<Splice> repeats;
  std::vector<bool> is_borrowed;  // by tree
};

// Writes the model again, around those of its trees that the repository has. `into` gets the header
// and then the file's own part. It returns nothing, and `into` is of no use, if the model is better
// stored as it is. Unless `borrows`, only a model that cannot be stored so is written.
std::optional<Assembly> assemble(const Store& store, const Inventory& model, bool borrows,
                                 AtomicFile& into);

}  // namespace deepwood::repo

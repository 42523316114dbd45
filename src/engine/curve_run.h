#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "src/engine/box_locator.h"
#include "src/engine/descent.h"

namespace deepwood {

// A place on the curve, and the row that is there.
using CurvePlace = std::pair<uint64_t, uint32_t>;

void sort_along_curve(const Space& space, const Schema& schema, const KeyBlock& keys, size_t rows,
                      std::vector<CurvePlace>& order);

// Some of a chunk's rows that are close on the curve, and so need cells that are close in a T-REX
// file. With the index as its locator, a run is one row. One thread at a time.
class CurveRun {
 public:
  static size_t memory_size(const WoodFile& file, size_t rows, Locator locator);

  // The store and the index must outlive the run.
  CurveRun(const CellStore& store, const BoxIndex& index, size_t capacity, Locator locator);

  // Gathers the rows' keys, and locates their cells as far as the index does.
  void load(const KeyBlock& chunk, std::span<const CurvePlace> rows, Descent& descent);
  // `first` is the number of the first of the trees.
  void descend(Descent& descent, std::span<const TreeEntry> trees, size_t first) const;

 private:
  const Schema& schema_;
  AlignedBuffer memory_;
  KeyBlock keys_;
  size_t rows_ = 0;
  std::optional<BoxLocator> locator_;
  std::span<const Ref> starts_;
};

}  // namespace deepwood

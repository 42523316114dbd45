#pragma once

#include <span>
#include <vector>

#include "layout/model/key_block.h"
#include "layout/read/box_index.h"
#include "layout/read/unit_reader.h"
#include "src/engine/cell_store.h"

namespace deepwood {

Point point_of(const Space& space, const Schema& schema, const KeyBlock& keys, size_t row);

// Finds a row's cells through the box index. One thread at a time.
//
// A tree's boxes cover the whole space, and the one that a row belongs to always encloses it. So
// if all that enclose it name one cell, the row passes through that cell. Otherwise it starts from
// the top, and the canopy settles the tie.
class BoxLocator {
 public:
  static size_t memory_size(const WoodFile& file);

  // Both must outlive the locator.
  BoxLocator(const CellStore& store, const BoxIndex& index);

  // By tree, the cell to start from, until the next call.
  std::span<const Ref> locate(const KeyBlock& keys, UnitReader& units);

 private:
  void scan(const Enclosure& enclosure, Bytes page);

  const CellStore& store_;
  const BoxIndex& index_;
  std::span<const TreeEntry> trees_;
  std::vector<uint32_t> pages_;
  std::vector<Ref> starts_;
};

}  // namespace deepwood

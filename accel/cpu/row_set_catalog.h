#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "accel/cpu/bitsliced.h"

namespace deepwood {

// (missing left, codes), then the places that test it.
using CategorySets = std::map<std::pair<bool, std::vector<uint32_t>>, std::vector<uint32_t>>;

// Gathers a model's distinct tests, and plans how a tile's row sets are made.
class RowSetCatalog {
 public:
  // The most that a tree's category sets take, here and in the program.
  static size_t set_memory(const TreeEntry& tree) {
    return size_t{tree.set_codes} * 20 + std::min(tree.splits, tree.set_codes) * size_t{192};
  }
  static constexpr size_t kSlotMemory = 8192;

  void reserve(size_t splits) { thresholds_.reserve(splits); }
  // `place` is in BitslicedProgram::tests.
  void add(const Tree& tree, const Node& split, uint32_t place);
  // Fills in the program's row sets, and points its tests at them. Returns roughly how many cycles
  // they take for a tile.
  template <class Key>
  double finish(const Isa& isa, BitslicedProgram<Key>& program);

 private:
  ThresholdCatalog thresholds_;
  std::map<uint32_t, CategorySets> sets_;  // by slot
};

}  // namespace deepwood

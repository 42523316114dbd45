#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "accel/cpu/bitsliced.h"

namespace deepwood {

// Gathers a model's distinct tests, and plans how a tile's row sets are made.
class RowSetCatalog {
 public:
  void reserve(size_t splits) { thresholds_.reserve(splits); }
  // `place` is in BitslicedProgram::tests.
  void add(const Tree& tree, const Node& split, uint32_t place);
  // Fills in the program's row sets, and points its tests at them. Returns roughly how many cycles
  // they take for a tile.
  template <class Key>
  double finish(BitslicedProgram<Key>& program);

 private:
  using Sets = std::map<std::pair<bool, std::vector<uint32_t>>, std::vector<uint32_t>>;

  ThresholdCatalog thresholds_;
  std::map<uint32_t, Sets> sets_;  // slot, then (missing left, codes), then places
};

}  // namespace deepwood

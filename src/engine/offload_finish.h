#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "accel/offload/device.h"
#include "accel/offload/hot_top.h"
#include "layout/read/tree_reader.h"
#include "src/engine/descent.h"

// The CPU's part, where a device yields terminals.
namespace deepwood {

// What the terminals of one tree's top stand for.
struct TerminalTable {
  TerminalTable(const Tree& tree, const HotTop& top, std::span<const CellRoot> roots,
                Precision precision);
  // At most, for a top of that many splits.
  static size_t memory_size(const Schema& schema, const TreeEntry& tree, size_t splits);

  size_t count;
  Tree leaves;                  // by terminal, with no nodes; scalars and vectors are weighted
  std::vector<uint32_t> exits;  // by terminal: a place in `cells`, or their count; empty with them
  std::vector<Ref> cells;
};

// Takes rows that left a top down the stored cells, and adds every tree in order. One thread at a
// time.
class Finisher {
 public:
  static size_t memory_size(const CellStore& store, size_t rows, bool has_exits);
  Finisher(const CellStore& store, std::span<const TerminalTable> tables, size_t rows);

  // After the lane's `wait`. `terminals` is called for each tree in turn.
  void add_trees(const Batch& batch,
                 const std::function<void(size_t tree, std::span<uint32_t>)>& terminals);

 private:
  static Descent::Size descent_size(const CellStore& store, size_t rows);
  void add_exits(const TerminalTable& table, const TreeEntry& tree, const Batch& batch);
  template <class Real>
  void add_leaves(const TerminalTable& table, const TreeEntry& tree, const Batch& batch) const;

  const CellStore& store_;
  std::span<const TerminalTable> tables_;
  Destinations destinations_;
  std::vector<uint32_t> terminals_;  // by row
  std::vector<uint32_t> order_;      // rows, by exit, and then those at leaves
  std::vector<uint32_t> counts_;
  std::vector<Descent::Start> starts_;
  size_t exit_rows_ = 0;
  std::optional<Descent> descent_;
};

}  // namespace deepwood

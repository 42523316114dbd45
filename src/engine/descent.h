#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "io/base/aligned_buffer.h"
#include "layout/format/cell.h"
#include "layout/read/unit_reader.h"
#include "src/engine/cell_store.h"

namespace deepwood {

// Takes many rows down a few trees together, from cell to cell as they are stored. Rows that meet
// in a cell share its read, and all the cells that are missing are fetched at once. One thread at a
// time.
class Descent {
 public:
  struct Size {
    size_t rows = 1;
    size_t trees = 1;
    size_t staging = 0;
    size_t cells_per_tree = 1;  // at most
    bool leaf_ids = false;      // find the framework's leaf numbers, instead of values
  };
  static size_t memory_size(const WoodFile& file, const Size& size);

  // Cells without exits are cached only if `keeps_leaves`.
  Descent(const CellStore& store, const Size& size, bool keeps_leaves);

  void run(std::span<const TreeEntry> trees, const KeyBlock& keys, size_t rows);
  // As `run`, for one row that is known to reach a cell of each tree.
  void run_from(std::span<const TreeEntry> trees, const KeyBlock& keys, std::span<const Ref> cells);
  // Rows that are known to reach a cell: those of `order` from the start before, up to `end`.
  struct Start {
    Ref cell;
    uint32_t end;
  };
  // As `run`, for one tree, but only for the rows in `order`, each from its start.
  void resume(const TreeEntry& tree, const KeyBlock& keys, size_t rows,
              std::span<const uint32_t> order, std::span<const Start> starts);
  // For one of those trees, row after row: its leaf's id, or its weighted value for each sum.
  const double* results(size_t tree) const { return &results_[tree * rows_ * result_width_]; }
  // Between runs, others may read through its staging.
  UnitReader& units() { return units_; }

 private:
  // Some rows that have reached a cell; or, for leaf ids, that wait for a cell's notes.
  struct Visit {
    Ref ref;
    uint32_t tree;
    uint32_t begin;  // in `order_`
    uint32_t end;
    uint32_t level;
    uint32_t noted_leaves;  // 0 for a cell
  };

  void finish_visits();
  BlockCache::Key key_of(const Visit& visit) const;
  void enter(const Visit& visit, Bytes unit);
  Bytes open(const Visit& visit, Bytes stored);
  void walk(const Visit& visit, const Cell& cell);
  void split_by_exit(const Visit& visit, const Cell& cell);
  void take_values(const Visit& visit, const Cell& cell);
  void take_places(const Visit& visit, const Cell& cell);
  std::span<uint32_t> rows_of(const Visit& visit) {
    return {&order_[visit.begin], visit.end - visit.begin};
  }
  double* results_of(const Visit& visit) { return &results_[visit.tree * rows_ * result_width_]; }

  const CellStore& store_;
  const LeafTable& dictionary_;
  bool leaf_ids_;
  bool keeps_leaves_;
  size_t result_width_;
  UnitReader units_;
  AlignedBuffer arrays_;
  std::byte* scratch_;
  double* results_;
  uint32_t* order_;  // each tree's rows, those of a visit together
  uint32_t* spare_;
  uint16_t* terminals_;
  std::vector<uint32_t> counts_;
  std::vector<Visit> visits_;
  std::vector<Visit> missing_;

  std::span<const TreeEntry> trees_;
  KeyBlock keys_;
  size_t rows_ = 0;
};

}  // namespace deepwood

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "layout/format/cell.h"
#include "layout/read/unit_reader.h"
#include "src/engine/cell_store.h"
#include "src/query/boxes.h"

namespace deepwood {

// Finds the least and greatest leaf that each box meets in each of a few trees. It reads a cell
// once, and only if it meets a box whose limits could still move. One thread at a time.
class RangeWalk {
 public:
  struct Size {
    size_t rows = 1;
    size_t trees = 1;
    size_t cells_per_tree = 1;  // at most
    size_t staging = 0;
  };
  static size_t memory_size(const WoodFile& file, const Size& size);

  RangeWalk(const CellStore& store, const Size& size);

  void run(std::span<const TreeEntry> trees, const Boxes& boxes, size_t rows);
  // For one of those trees, row after row, with a value for each sum. It is not weighted yet.
  const Boxes::Interval<double>* results(size_t tree) const { return &results_[tree * stride_]; }

 private:
  struct Visit {
    Ref ref;
    uint32_t tree;
  };
  struct Branch {
    uint32_t node;
    uint64_t rows;
  };

  uint32_t add_visit(const Ref& ref, uint32_t tree);
  uint64_t* rows_of(uint32_t visit) { return &row_sets_[visit * words_]; }
  bool drop_settled_rows(uint32_t visit);
  void walk(uint32_t visit, const Cell& cell);
  std::pair<uint64_t, uint64_t> divide(const Cell& cell, uint32_t split, size_t word,
                                       uint64_t rows) const;
  void meet_leaf(const Cell::Leaf& leaf, uint32_t tree, size_t word, uint64_t rows);
  Boxes::Interval<double> linear_limits(const StoredTerms& terms, size_t row) const;

  const CellStore& store_;
  const LeafTable& dictionary_;
  bool narrow_keys_;
  size_t stride_;  // of `results_`, by tree
  size_t most_visits_;
  UnitReader units_;
  std::vector<Boxes::Interval<double>> results_;
  std::vector<Visit> visits_;
  std::vector<uint64_t> row_sets_;  // by visit
  std::vector<uint32_t> pending_;
  std::vector<uint32_t> exit_visits_;  // of the cell at hand
  std::vector<Branch> branches_;
  std::vector<double> leaf_values_;

  std::span<const TreeEntry> trees_;
  const Boxes* boxes_ = nullptr;
  size_t words_ = 0;
};

}  // namespace deepwood

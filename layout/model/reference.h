#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "layout/model/schema.h"
#include "layout/model/tree.h"

// The plain, slow walk that every fast path must agree with, bit for bit.
namespace deepwood {

// One row after the feature program. Keys are widened, and kMissingKey<int64_t> where missing.
struct KeyedRow {
  std::vector<int64_t> keys;  // by slot
  std::vector<double> raw;    // by Schema::raw_columns
};

// The number of the leaf that `row` reaches.
uint32_t find_leaf(const Tree& tree, const KeyedRow& row);

// Adds the tree to its forest's `sums`, rounding as `precision` does.
void add_tree(const Tree& tree, const KeyedRow& row, Precision precision, std::span<double> sums);

// A whole model in memory.
struct PlainModel final : TreeSink {
  Schema schema;
  std::vector<Tree> trees;

  void begin(Precision /*keys*/) override {}
  void add(const Tree& tree) override { trees.push_back(tree); }
  void finish(const Schema& finished) override { schema = finished; }

  // All forests' sums, before the head.
  std::vector<double> sums(const KeyedRow& row) const;
};

}  // namespace deepwood

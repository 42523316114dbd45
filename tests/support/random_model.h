#pragma once

#include <cstdint>
#include <vector>

#include "layout/model/builder.h"
#include "layout/model/reference.h"

namespace deepwood::test {

enum class TreeShape : uint8_t { kComplete, kSymmetric, kIrregular, kChain, kMixed };

struct ModelRecipe {
  uint64_t seed = 1;
  Precision keys = Precision::kFloat32;
  std::vector<Precision> forests = {Precision::kFloat32};
  uint32_t outputs = 1;  // of each forest
  uint32_t trees = 20;   // of each forest
  uint32_t leaves = 32;  // at most, in a tree
  TreeShape shape = TreeShape::kMixed;
  LeafKind leaf_kind = LeafKind::kScalar;  // of most trees; the rest are scalar
  uint32_t numeric_columns = 6;
  uint32_t categorical_columns = 0;
  uint32_t categories = 40;
  uint32_t thresholds = 40;      // distinct ones, in a column
  bool rows_between = false;     // most values lie well apart from the thresholds
  uint32_t distinct_leaves = 0;  // 0: nearly all differ
  // Linear leaves read their columns in order, and the first 600 rows have no huge values.
  bool like_lightgbm = false;
};

// A seeded model with no head, rows that try its edges, and the right answers for them.
class RandomModel {
 public:
  explicit RandomModel(ModelRecipe recipe);

  // From begin_model to end_model.
  void build(Builder& builder) const;
  const PlainModel& plain() const { return plain_; }
  size_t columns() const { return recipe_.numeric_columns + recipe_.categorical_columns; }

  // Row after row: values on and beside every threshold, NaN, infinities and odd categories.
  std::vector<double> make_rows(size_t count, uint64_t seed = 1) const;
  KeyedRow key(const double* row) const;
  // By the reference walk, row after row.
  std::vector<double> margins(const std::vector<double>& rows) const;

 private:
  ModelRecipe recipe_;
  std::vector<std::vector<double>> thresholds_;  // by numeric column
  PlainModel plain_;
};

}  // namespace deepwood::test

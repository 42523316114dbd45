#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <unordered_map>

#include "layout/model/builder.h"

namespace deepwood {

// One SourceTree, reused for every tree of a model whose features are its input columns, and
// charged to the builder's budget as it grows.
class TreeDraft {
 public:
  TreeDraft(ModelSink& builder, size_t features, Precision rounding)
      : builder_(builder), features_(features), rounding_(rounding) {}

  // Calls `fill`, which makes the calls below, and hands the tree to the builder. Faults that
  // `fill` finds get the tree's number.
  void add_tree(const std::function<void()>& fill);

  // Empties the tree, and gives it that many blank nodes.
  SourceTree& start(size_t nodes);
  void add_category(uint32_t code);
  void add_value(double value);
  // A value of a linear leaf, with the feature that it multiplies.
  void add_term(double value, uint32_t feature);
  // Throws kBadModel if the model has no such feature.
  uint32_t slot(uint32_t feature, SlotKind kind);

 private:
  void check_feature(uint32_t feature) const;

  ModelSink& builder_;
  size_t features_;
  Precision rounding_;
  std::unordered_map<uint64_t, uint32_t> slots_;
  SourceTree tree_;
  Reservation nodes_memory_;
  Reservation categories_memory_;
  Reservation values_memory_;
  Reservation columns_memory_;
};

}  // namespace deepwood

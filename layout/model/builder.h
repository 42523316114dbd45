#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "io/base/budget.h"
#include "layout/model/model_sink.h"
#include "layout/model/schema.h"
#include "layout/model/source_tree.h"
#include "layout/model/tree.h"

namespace deepwood {

inline constexpr size_t kMaxTrees = size_t{1} << 24;
inline constexpr size_t kMaxTreeNodes = size_t{1} << 28;

// The one way into the format: checks a model and hands it to a sink, holding one tree at a time.
//
//   for each model:  begin_model, then slot and add_tree as needed, then end_model
//   once:            finish
//
// Several models join into one forest, if each averages its trees and they agree on all else.
class Builder final : public ModelSink {
 public:
  // Both must outlive the builder.
  Builder(TreeSink& sink, Budget& budget);

  void begin_model(Precision keys) override;
  uint32_t slot(const Slot& slot) override;
  void add_tree(const SourceTree& source) override;
  void revise(const Revision& change) override { change(slots_, raw_columns_); }
  void end_model(Schema schema) override;
  // Between the last end_model and finish: adds what the model's own file lacks, such as labels.
  void amend(const std::function<void(Schema&)>& change);
  void finish();

  Budget& budget() override { return budget_; }
  size_t tree_count() const override { return trees_; }

 private:
  Node convert_split(const SourceTree& source, const SourceNode& from);
  Node convert_leaf(const SourceTree& source, const SourceNode& from);
  uint32_t raw_index(uint32_t column);
  void convert(const SourceTree& source);

  TreeSink& sink_;
  Budget& budget_;
  Reservation memory_;
  std::optional<Precision> keys_;
  std::optional<Schema> schema_;
  bool in_model_ = false;
  std::vector<Slot> slots_;
  std::multimap<uint32_t, uint32_t> slots_by_source_;
  std::vector<uint32_t> raw_columns_;
  std::map<uint32_t, uint32_t> raw_by_column_;
  std::vector<uint64_t> sums_needed_;  // by forest
  size_t trees_ = 0;
  Tree tree_;
};

}  // namespace deepwood

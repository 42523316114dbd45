#include "src/import/tree_draft.h"

#include "io/base/error.h"
#include "src/import/importer.h"

namespace deepwood {
namespace {

constexpr std::string_view kTreePurpose = "one tree of the model";

template <class T>
void append(std::vector<T>& values, T value, Budget& budget, Reservation& memory) {
  resize_charged(values, values.size() + 1, budget, memory, kTreePurpose);
  values.back() = value;
}

}  // namespace

SourceTree& TreeDraft::start(size_t nodes) {
  tree_.nodes.clear();
  tree_.categories.clear();
  tree_.values.clear();
  tree_.columns.clear();
  resize_charged(tree_.nodes, nodes, builder_.budget(), nodes_memory_, kTreePurpose);
  return tree_;
}

void TreeDraft::add_category(uint32_t code) {
  append(tree_.categories, code, builder_.budget(), categories_memory_);
}

void TreeDraft::add_value(double value) {
  append(tree_.values, value, builder_.budget(), values_memory_);
}

void TreeDraft::add_term(double value, uint32_t feature) {
  check_feature(feature);
  add_value(value);
  append(tree_.columns, feature, builder_.budget(), columns_memory_);
}

void TreeDraft::check_feature(uint32_t feature) const {
  if (feature >= features_) {
    fail(ErrorKind::kBadModel, "feature {} is used, but the model has {} features", feature,
         features_);
  }
}

void TreeDraft::add_tree(const std::function<void()>& fill) {
  within(fmt::format("tree {}", builder_.tree_count()), fill);
  builder_.add_tree(tree_);
}

uint32_t TreeDraft::slot(uint32_t feature, SlotKind kind) {
  const uint64_t key = uint64_t{feature} << 8 | static_cast<uint8_t>(kind);
  if (const auto known = slots_.find(key); known != slots_.end()) return known->second;
  check_feature(feature);
  return slots_[key] = builder_.slot({feature, feature, kind, rounding_, {}});
}

}  // namespace deepwood

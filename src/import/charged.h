#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "io/base/error.h"
#include "src/import/importer.h"

// Buffers that grow with a model, and charge their growth to a budget that outlives them.
namespace deepwood {

template <class T>
class ChargedVector {
 public:
  // `purpose` is a literal.
  ChargedVector(Budget& budget, std::string_view purpose) : budget_(&budget), purpose_(purpose) {}

  void resize(size_t size) { resize_charged(values_, size, *budget_, memory_, purpose_); }
  void clear() { values_.clear(); }
  void push_back(const T& value) {
    resize(size() + 1);
    values_.back() = value;
  }

  size_t size() const { return values_.size(); }
  T* data() { return values_.data(); }
  const T* data() const { return values_.data(); }
  T* begin() { return data(); }
  T* end() { return data() + size(); }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size(); }
  T& operator[](size_t index) { return values_[index]; }
  const T& operator[](size_t index) const { return values_[index]; }

 private:
  Budget* budget_;
  std::string_view purpose_;
  Reservation memory_;
  std::vector<T> values_;
};

// A SourceTree that is filled piece by piece, and used again for tree after tree.
class TreeBuffer {
 public:
  explicit TreeBuffer(Budget& budget) : budget_(budget) {}

  // Starts a tree with no nodes, whose leaves feed `width` sums from `output` on.
  void start(uint32_t output, uint32_t width) {
    tree_.nodes.clear();
    tree_.categories.clear();
    tree_.values.clear();
    set_outputs(output, width);
  }
  // The same choice, for a reader that learns it late; before any leaf has values.
  void set_outputs(uint32_t output, uint32_t width) {
    tree_.output = output;
    tree_.width = width;
    tree_.leaf_kind = width == 1 ? LeafKind::kScalar : LeafKind::kVector;
  }
  // Adds blank leaves, and returns the number of the first. References to nodes do not survive it.
  int32_t add_nodes(size_t count) {
    return static_cast<int32_t>(extend(tree_.nodes, count, node_memory_));
  }
  SourceNode& node(size_t index) { return tree_.nodes[index]; }
  // Room for the set of `split`, until the next call.
  std::span<uint32_t> add_categories(SourceNode& split, size_t count) {
    split.begin = extend(tree_.categories, count, category_memory_);
    split.count = count;
    return std::span(tree_.categories).last(count);
  }
  // The values of `leaf`, all zero, until the next call.
  std::span<double> add_values(SourceNode& leaf) {
    if (tree_.width == 1) return {&leaf.value, 1};
    leaf.begin = extend(tree_.values, tree_.width, value_memory_);
    leaf.count = tree_.width;
    return std::span(tree_.values).last(tree_.width);
  }
  const SourceTree& tree() const { return tree_; }

 private:
  template <class T>
  size_t extend(std::vector<T>& values, size_t count, Reservation& memory) {
    const size_t first = values.size();
    if (count > kMaxTreeNodes - first) {
      fail(ErrorKind::kBadModel, "a tree has more than {} nodes, values or categories",
           kMaxTreeNodes);
    }
    resize_charged(values, first + count, budget_, memory, "the tree being imported");
    return first;
  }

  Budget& budget_;
  Reservation node_memory_;
  Reservation category_memory_;
  Reservation value_memory_;
  SourceTree tree_;
};

}  // namespace deepwood

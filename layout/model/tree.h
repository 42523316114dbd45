#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "layout/model/schema.h"
#include "layout/model/source_tree.h"

namespace deepwood {

// A split's test, less its threshold: slot << 2 | kSetTest | kMissingLeft.
inline constexpr uint32_t kMissingLeft = 1;
inline constexpr uint32_t kSetTest = 2;
inline constexpr uint32_t kSlotShift = 2;

// A row goes right if its key is above the threshold, or in the set.
struct Node {
  int64_t threshold = 0;  // a key, or the set's position in Tree::sets
  uint32_t left = 0;      // the right child follows the left; 0 in a leaf
  uint32_t test = 0;      // in a leaf, its number

  bool is_leaf() const { return left == 0; }
  uint32_t leaf() const { return test; }
  uint32_t slot() const { return test >> kSlotShift; }
  bool is_set() const { return (test & kSetTest) != 0; }
  bool missing_left() const { return (test & kMissingLeft) != 0; }
};

// Part of a leaf. A vector leaf has a term for each sum that it changes. A linear leaf has its
// value for missing input, its constant, and then coefficients of Schema::raw_columns[index].
struct Term {
  uint32_t index = 0;
  double value = 0;
};

// What a tree adds, and where.
struct TreeRole {
  LeafKind leaf_kind = LeafKind::kScalar;
  uint32_t forest = 0;
  uint32_t output = 0;
  uint32_t width = 1;
  double weight = 1;
};

// A valid tree over keys. Node 0 is the root; pairs of children follow depth first, left before
// right. Leaves are numbered from left to right.
struct Tree {
  TreeRole role;
  std::vector<Node> nodes;
  std::vector<uint32_t> sets;  // each: a count, then that many ascending codes
  // By leaf number. `values` serves scalar leaves; the others use `terms` and `term_ends`.
  std::vector<double> values;
  std::vector<uint32_t> term_ends;
  std::vector<Term> terms;
  std::vector<double> covers;  // these two are empty in a tree that was read without its notes
  std::vector<uint32_t> ids;

  size_t leaf_count() const { return (nodes.size() + 1) / 2; }
  std::span<const uint32_t> set(const Node& node) const {
    return {sets.data() + node.threshold + 1, sets[node.threshold]};
  }
  std::span<const Term> terms_of(uint32_t leaf) const {
    return {terms.data() + (leaf == 0 ? 0 : term_ends[leaf - 1]), terms.data() + term_ends[leaf]};
  }
  // Empties the tree, and keeps its memory.
  void clear();

  // The most that a tree of this size holds, with its notes.
  static size_t memory_size(size_t splits, size_t terms, size_t set_codes);
  void reserve(size_t splits, size_t term_count, size_t set_codes);
};

// Whether the tree is complete, with one test for all the splits of a level.
bool is_symmetric(const Tree& tree);

// Where a model goes, one tree at a time.
class TreeSink {
 public:
  virtual ~TreeSink() = default;
  virtual void begin(Precision keys) = 0;
  virtual void add(const Tree& tree) = 0;
  virtual void finish(const Schema& schema) = 0;
};

}  // namespace deepwood

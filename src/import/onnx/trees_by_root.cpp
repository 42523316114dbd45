#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "src/import/onnx/ensembles.h"

namespace deepwood {
namespace {

constexpr uint32_t kIndexLimit = uint32_t{1} << 31;
constexpr uint32_t kLeafBit = kIndexLimit;

// The lists that describe the splits, read together.
class Splits {
 public:
  explicit Splits(const OnnxNode& ensemble) : ensemble_(ensemble) {}

  bool more() { return modes_.more(); }

  // Children are numbered as in the file, with kLeafBit on a leaf.
  OnnxTreeNode next(ChargedVector<double>& members) {
    OnnxTreeNode node;
    node.mode = static_cast<OnnxMode>(modes_.index(static_cast<uint64_t>(OnnxMode::kLeaf)));
    node.feature = features_.index(kMaxColumns);
    node.value = values_.number();
    node.missing_is_true = has_missing_ && missing_.integer() != 0;
    node.if_true = if_true_.index(kIndexLimit) | (true_is_leaf_.integer() != 0 ? kLeafBit : 0);
    node.if_false = if_false_.index(kIndexLimit) | (false_is_leaf_.integer() != 0 ? kLeafBit : 0);
    if (node.mode == OnnxMode::kMember) {
      node.begin = members.size();
      // A NaN ends each set; the last may end with the list.
      for (double value = members_.number(); !std::isnan(value); value = members_.number()) {
        members.push_back(value);
        if (!members_.more()) break;
      }
      node.count = members.size() - node.begin;
    }
    return node;
  }

  void finish() {
    for (ListReader* list : {&features_, &values_, &missing_, &if_true_, &true_is_leaf_, &if_false_,
                             &false_is_leaf_, &members_}) {
      list->finish();
    }
  }

 private:
  const OnnxNode& ensemble_;
  ListReader modes_ = ensemble_.list("nodes_modes");
  ListReader features_ = ensemble_.list("nodes_featureids");
  ListReader values_ = ensemble_.list("nodes_splits");
  ListReader missing_ = ensemble_.list("nodes_missing_value_tracks_true");
  ListReader if_true_ = ensemble_.list("nodes_truenodeids");
  ListReader true_is_leaf_ = ensemble_.list("nodes_trueleafs");
  ListReader if_false_ = ensemble_.list("nodes_falsenodeids");
  ListReader false_is_leaf_ = ensemble_.list("nodes_falseleafs");
  ListReader members_ = ensemble_.list("membership_values");
  bool has_missing_ = missing_.more();
};

// A first pass. It notes the members, and returns whether each tree keeps to the splits from its
// root up to the next root, and to leaves after those of the trees before it.
bool survey(const OnnxNode& ensemble, std::span<const uint32_t> roots,
            OnnxTreeConverter& converter) {
  bool in_order = std::ranges::adjacent_find(roots, std::greater_equal()) == roots.end() &&
                  !roots.empty() && roots[0] == 0;
  ChargedVector<double> members(ensemble.file->budget(), "a set of categories");
  Splits splits(ensemble);
  size_t tree = 0;
  uint32_t first_leaf = 0;
  uint32_t leaf_end = 0;
  for (uint32_t index = 0; splits.more(); ++index) {
    members.clear();
    const OnnxTreeNode node = splits.next(members);
    if (node.mode == OnnxMode::kEq || node.mode == OnnxMode::kNeq) members.push_back(node.value);
    for (const double value : members) converter.note_member(node.feature, value);
    if (!in_order) continue;
    if (tree + 1 < roots.size() && index == roots[tree + 1]) {
      ++tree;
      first_leaf = leaf_end;
    }
    const uint32_t end = tree + 1 < roots.size() ? roots[tree + 1] : kIndexLimit;
    for (const uint32_t child : {node.if_true, node.if_false}) {
      if (child >= kLeafBit) leaf_end = std::max(leaf_end, child - kLeafBit + 1);
      in_order = in_order && (child >= kLeafBit ? child - kLeafBit >= first_leaf
                                                : child >= roots[tree] && child < end);
    }
  }
  splits.finish();
  return in_order;
}

class ReaderByRoot {
 public:
  ReaderByRoot(const OnnxNode& ensemble, size_t targets)
      : targets_(targets),
        splits_(ensemble),
        leaf_targets_(ensemble.list("leaf_targetids")),
        leaf_weights_(ensemble.list("leaf_weights")),
        trees_(ensemble.file->budget()) {}

  // Adds the trees with these roots, which lie among the next splits before `end`.
  void read(std::span<uint32_t> roots, uint32_t end, OnnxTreeConverter& converter) {
    trees_.nodes.clear();
    trees_.weights.clear();
    trees_.members.clear();
    const uint32_t first_split = next_split_;
    for (; next_split_ < end && splits_.more(); ++next_split_) {
      trees_.nodes.push_back(splits_.next(trees_.members));
    }
    const uint32_t split_count = trees_.nodes.size();
    const uint32_t first_leaf = next_leaf_;
    const auto position_of = [&](uint32_t child) {
      if (child >= kLeafBit) {
        while (next_leaf_ <= child - kLeafBit) read_leaf();
        return split_count + (child - kLeafBit - first_leaf);
      }
      if (child >= next_split_) {
        fail(ErrorKind::kBadModel, "a tree refers to node {}, but there are {}", child,
             next_split_);
      }
      return child - first_split;
    };
    for (uint32_t i = 0; i < split_count; ++i) {
      // Reading a leaf may move the nodes.
      OnnxTreeNode node = trees_.nodes[i];
      node.if_true = position_of(node.if_true);
      node.if_false = position_of(node.if_false);
      trees_.nodes[i] = node;
    }
    for (uint32_t& root : roots) {
      root = position_of(root);
      // A tree that is only a leaf is written as a split with that leaf on both sides.
      const OnnxTreeNode& node = trees_.nodes[root];
      if (node.if_true == node.if_false) root = node.if_true;
    }
    converter.add(trees_, roots);
  }

 private:
  void read_leaf() {
    OnnxTreeNode leaf;
    leaf.id = next_leaf_++;
    leaf.begin = trees_.weights.size();
    leaf.count = 1;
    trees_.weights.push_back({leaf_targets_.index(targets_), leaf_weights_.number()});
    trees_.nodes.push_back(leaf);
  }

  size_t targets_;
  Splits splits_;
  ListReader leaf_targets_;
  ListReader leaf_weights_;
  OnnxTrees trees_;
  uint32_t next_split_ = 0;
  uint32_t next_leaf_ = 0;
};

}  // namespace

void read_trees_by_root(const OnnxNode& ensemble, size_t targets, OnnxTreeConverter& converter) {
  ChargedVector<uint32_t> roots(ensemble.file->budget(), "the trees' roots");
  for (ListReader list = ensemble.list("tree_roots"); list.more();) {
    roots.push_back(list.index(kIndexLimit));
  }
  const bool in_order = survey(ensemble, roots, converter);
  ReaderByRoot reader(ensemble, targets);
  if (!in_order) return reader.read(roots, kIndexLimit, converter);
  for (size_t tree = 0; tree < roots.size(); ++tree) {
    const uint32_t end = tree + 1 < roots.size() ? roots[tree + 1] : kIndexLimit;
    reader.read(std::span(roots).subspan(tree, 1), end, converter);
  }
}

}  // namespace deepwood

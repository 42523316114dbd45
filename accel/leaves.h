#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "layout/format/bytes.h"
#include "layout/model/tree.h"

// The arithmetic of leaves, for every kernel.
namespace deepwood {

// Calls `function` with a zero of that type.
template <class Function>
[[gnu::always_inline]] inline auto with_real(Precision precision, Function&& function) {
  return precision == Precision::kFloat32 ? function(0.0F) : function(0.0);
}

// What a leaf adds to a sum of that precision.
DEEPWOOD_ANYWHERE double weighted(double value, double weight, Precision precision) {
  if (precision == Precision::kFloat64) return value * weight;
  return static_cast<float>(value) * static_cast<float>(weight);
}

// Before the tree's weight.
template <class Terms>
DEEPWOOD_ANYWHERE double linear_value(const Terms& terms, const double* raw) {
  double value = terms[1].value;
  bool missing = false;
  for (size_t i = 2; i < terms.size(); ++i) {
    const Term term = terms[i];
    missing |= __builtin_isnan(raw[term.index]) != 0;
    value += term.value * raw[term.index];
  }
  return missing ? terms[0].value : value;
}

// Writes what a scalar or vector leaf adds to each of the tree's sums, `stride` apart, over zeros.
inline void spread_leaf(const Tree& tree, uint32_t leaf, Precision precision, double* out,
                        size_t stride) {
  if (tree.role.leaf_kind == LeafKind::kScalar) {
    *out = weighted(tree.values[leaf], tree.role.weight, precision);
    return;
  }
  for (const Term& term : tree.terms_of(leaf)) {
    out[term.index * stride] = weighted(term.value, tree.role.weight, precision);
  }
}

// A split of a tree in terms of its leaves, which are numbered from left to right: those from
// `first` to before `middle` lie to its left, and the rest, to before `end`, to its right.
struct LeafRange {
  uint32_t first = 0;
  uint32_t middle = 0;
  uint32_t end = 0;
  uint32_t depth = 0;
};

// By node. A leaf's `first` is its number.
inline std::vector<LeafRange> leaf_ranges(const Tree& tree) {
  std::vector<LeafRange> ranges(tree.nodes.size());
  for (size_t i = 0; i < ranges.size(); ++i) {
    const Node& node = tree.nodes[i];
    if (!node.is_leaf())
      ranges[node.left].depth = ranges[node.left + 1].depth = ranges[i].depth + 1;
  }
  for (size_t i = ranges.size(); i-- > 0;) {
    const Node& node = tree.nodes[i];
    ranges[i].first = node.is_leaf() ? node.leaf() : ranges[node.left].first;
    ranges[i].middle = node.is_leaf() ? node.leaf() : ranges[node.left].end;
    ranges[i].end = node.is_leaf() ? node.leaf() + 1 : ranges[node.left + 1].end;
  }
  return ranges;
}

}  // namespace deepwood

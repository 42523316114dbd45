#include "layout/model/reference.h"

#include <algorithm>
#include <cmath>

#include "index/key.h"

namespace deepwood {
namespace {

bool goes_right(const Tree& tree, const Node& node, int64_t key) {
  if (key == kMissingKey<int64_t>) return !node.missing_left();
  if (!node.is_set()) return key > node.threshold;
  return std::ranges::binary_search(tree.set(node), key, {},
                                    [](uint32_t code) -> int64_t { return code; });
}

double linear_value(std::span<const Term> terms, const KeyedRow& row) {
  double value = terms[1].value;
  for (const Term& term : terms.subspan(2)) {
    if (std::isnan(row.raw[term.index])) return terms[0].value;
    value += term.value * row.raw[term.index];
  }
  return value;
}

}  // namespace

uint32_t find_leaf(const Tree& tree, const KeyedRow& row) {
  const Node* node = tree.nodes.data();
  while (!node->is_leaf()) {
    node = &tree.nodes[node->left + (goes_right(tree, *node, row.keys[node->slot()]) ? 1 : 0)];
  }
  return node->leaf();
}

void add_tree(const Tree& tree, const KeyedRow& row, Precision precision, std::span<double> sums) {
  const auto add = [&](uint32_t index, double value) {
    double& sum = sums[tree.role.output + index];
    if (precision == Precision::kFloat32) {
      sum = static_cast<float>(sum) +
            static_cast<float>(value) * static_cast<float>(tree.role.weight);
    } else {
      sum += value * tree.role.weight;
    }
  };
  const uint32_t leaf = find_leaf(tree, row);
  if (tree.role.leaf_kind == LeafKind::kScalar) {
    add(0, tree.values[leaf]);
  } else if (tree.role.leaf_kind == LeafKind::kLinear) {
    add(0, linear_value(tree.terms_of(leaf), row));
  } else {
    for (const Term& term : tree.terms_of(leaf)) add(term.index, term.value);
  }
}

std::vector<double> PlainModel::sums(const KeyedRow& row) const {
  std::vector<double> all;
  for (uint32_t f = 0; f < schema.forests.size(); ++f) {
    const Forest& forest = schema.forests[f];
    std::vector<double> own = forest.base;
    if (forest.sum == Precision::kFloat32) {
      for (double& sum : own) sum = static_cast<float>(sum);
    }
    for (const Tree& tree : trees) {
      if (tree.role.forest == f) add_tree(tree, row, forest.sum, own);
    }
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

}  // namespace deepwood

#include "layout/write/prober.h"

#include <algorithm>

#include "index/key.h"

namespace deepwood {

void Prober::choose_keys(const Tree& tree, const Node& node) {
  const uint32_t slot = node.slot();
  chosen_.resize(std::max<size_t>(chosen_.size(), slot + 1));
  chosen_[slot] = true;
  int64_t left = node.threshold;
  int64_t right = node.threshold + 1;
  if (node.is_set()) {
    left = kOtherKey;
    right = tree.set(node).empty() ? 0 : tree.set(node).front();
  }
  const std::array<int64_t, 4> keys = {left, right, slot % 2 == 0 ? left : right,
                                       slot % 3 == 0 ? kMissingKey<int64_t> : right};
  for (size_t r = 0; r < rows_.size(); ++r) {
    rows_[r].keyed.keys.resize(chosen_.size());
    rows_[r].keyed.keys[slot] = keys[r];
  }
}

void Prober::add(const Tree& tree) {
  for (const Node& node : tree.nodes) {
    if (!node.is_leaf() && (node.slot() >= chosen_.size() || !chosen_[node.slot()])) {
      choose_keys(tree, node);
    }
  }
  size_t raw_count = 0;
  if (tree.role.leaf_kind == LeafKind::kLinear) {
    for (const Term& term : tree.terms) raw_count = std::max<size_t>(raw_count, term.index + 1);
  }
  double raw_value = 0;
  for (Row& row : rows_) {
    row.keyed.raw.resize(std::max(row.keyed.raw.size(), raw_count), raw_value += 0.7);
    row.sums.resize(tree.role.forest + 1);
    for (const Precision precision : {Precision::kFloat32, Precision::kFloat64}) {
      std::vector<double>& sums = row.sums.back()[static_cast<size_t>(precision)];
      sums.resize(std::max<size_t>(sums.size(), tree.role.output + tree.role.width));
      add_tree(tree, row.keyed, precision, sums);
    }
  }
}

std::vector<Probe> Prober::finish(const Schema& schema) const {
  std::vector<Probe> probes;
  for (const Row& row : rows_) {
    Probe& probe = probes.emplace_back(Probe{row.keyed.keys, row.keyed.raw, {}});
    probe.keys.resize(schema.slots.size());
    probe.raw.resize(schema.raw_columns.size());
    for (size_t f = 0; f < schema.forests.size(); ++f) {
      std::vector<double> sums;
      if (f < row.sums.size()) sums = row.sums[f][static_cast<size_t>(schema.forests[f].sum)];
      sums.resize(schema.forests[f].base.size());
      probe.sums.insert(probe.sums.end(), sums.begin(), sums.end());
    }
  }
  return probes;
}

}  // namespace deepwood

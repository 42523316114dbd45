#include "layout/write/tree_entry.h"

#include <algorithm>
#include <array>
#include <limits>
#include <vector>

namespace deepwood {

TreeEntry describe(const Tree& tree, std::span<const double> visits) {
  TreeEntry entry;
  entry.forest = tree.role.forest;
  entry.output = tree.role.output;
  entry.width = tree.role.width;
  entry.leaf_kind = tree.role.leaf_kind;
  entry.weight = tree.role.weight;
  entry.symmetric = is_symmetric(tree) ? 1 : 0;
  entry.splits = tree.leaf_count() - 1;
  entry.terms = tree.terms.size();
  entry.set_codes = tree.sets.size();

  std::vector<uint32_t> depths(tree.nodes.size());
  double mean_depth = 0;
  for (size_t i = 0; i < tree.nodes.size(); ++i) {
    const Node& node = tree.nodes[i];
    if (node.is_leaf()) {
      mean_depth += depths[i] * visits[node.leaf()];
    } else {
      depths[node.left] = depths[node.left + 1] = depths[i] + 1;
    }
  }
  entry.depth = std::ranges::max(depths);
  entry.mean_depth = static_cast<float>(mean_depth);

  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const auto include = [&](double value) {
    entry.least = std::min(entry.least, value);
    entry.greatest = std::max(entry.greatest, value);
  };
  if (entry.leaf_kind == LeafKind::kScalar) {  // the others start from the zeros that they omit
    entry.least = kInfinity;
    entry.greatest = -kInfinity;
  }
  std::ranges::for_each(tree.values, include);
  std::ranges::for_each(tree.terms, include, &Term::value);
  if (entry.leaf_kind == LeafKind::kLinear)
    std::ranges::for_each(std::array{-kInfinity, kInfinity}, include);
  return entry;
}

}  // namespace deepwood

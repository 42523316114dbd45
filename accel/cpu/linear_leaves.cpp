#include "accel/cpu/linear_leaves.h"

#include <algorithm>
#include <cmath>

namespace deepwood {

// The first term's index, which a linear leaf does not use, keeps the length before padding.
TermRun append_linear(const Tree& tree, uint32_t leaf, std::vector<Term>& terms) {
  const std::span<const Term> own = tree.terms_of(leaf);
  const size_t most = 2 * tree.terms.size() / tree.leaf_count();
  size_t count = own.size();
  for (uint32_t other = 0; other < std::min<size_t>(tree.leaf_count(), 256); ++other) {
    count = std::max(count, std::min(tree.terms_of(other).size(), most));
  }
  const size_t first = terms.size();
  terms.insert(terms.end(), own.begin(), own.end());
  terms.resize(first + count, {own.size() > 2 ? own[2].index : 0, 0});
  terms[first].index = own.size();
  return {static_cast<uint32_t>(first), static_cast<uint32_t>(count)};
}

std::optional<std::vector<uint32_t>> dense_inputs(const Tree& tree, const Schema& schema) {
  const auto column_of = [&](uint32_t raw) { return schema.raw_columns[raw]; };
  std::vector<uint32_t> inputs;
  for (uint32_t leaf = 0; leaf < tree.leaf_count(); ++leaf) {
    const std::span<const Term> terms = tree.terms_of(leaf);
    for (size_t i = 1; i < terms.size(); ++i) {
      if (!(std::abs(terms[i].value) <= kMostTame)) return std::nullopt;
      if (i == 1) continue;
      const bool ascends = i == 2 || column_of(terms[i - 1].index) < column_of(terms[i].index);
      if (!ascends || terms[i].value == 0) return std::nullopt;
      inputs.push_back(terms[i].index);
    }
  }
  std::ranges::sort(inputs, {}, [&](uint32_t raw) { return std::pair(column_of(raw), raw); });
  inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
  if ((inputs.size() + 2) * tree.leaf_count() > kMostDenseGrowth * tree.terms.size())
    return std::nullopt;
  return inputs;
}

}  // namespace deepwood

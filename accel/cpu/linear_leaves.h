#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "accel/leaves.h"
#include "layout/format/format.h"

// Linear leaves, as resident kernels hold them. Most of a tree's are padded to one length with
// coefficients of zero, so that the end of the loop over their terms is foreseen.
namespace deepwood {

struct TermRun {
  uint32_t first;
  uint32_t count;
};

// At most.
inline size_t padded_terms(const TreeEntry& tree) {
  return (tree.leaf_kind == LeafKind::kLinear ? 3 : 1) * size_t{tree.terms};
}

// The first term's index, which a linear leaf does not use, keeps the length before padding.
inline TermRun append_linear(const Tree& tree, uint32_t leaf, std::vector<Term>& terms) {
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

// As linear_value. A missing input, or an infinite one that meets the padding, shows as NaN.
[[gnu::always_inline]] inline double padded_value(const Term* terms, size_t count,
                                                  const double* raw) {
  double value = terms[1].value;
  for (size_t i = 2; i < count; ++i) value += terms[i].value * raw[terms[i].index];
  return __builtin_isnan(value) != 0 ? linear_value(std::span(terms, terms[0].index), raw) : value;
}

}  // namespace deepwood

#pragma once

#include <cstdint>
#include <optional>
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

TermRun append_linear(const Tree& tree, uint32_t leaf, std::vector<Term>& terms);

// Products and sums of numbers up to this are finite.
inline constexpr double kMostTame = 1e150;
inline constexpr size_t kMostDenseGrowth = 4;

// The raw values that the tree's leaves read, in an order that every leaf keeps. Nothing unless a
// table of all leaves' coefficients, with zero for none, gives the same bits and is worth its size.
std::optional<std::vector<uint32_t>> dense_inputs(const Tree& tree, const Schema& schema);

// As linear_value. A missing input, or an infinite one that meets the padding, shows as NaN.
[[gnu::always_inline]] inline double padded_value(const Term* terms, size_t count,
                                                  const double* raw) {
  double value = terms[1].value;
  for (size_t i = 2; i < count; ++i) value += terms[i].value * raw[terms[i].index];
  return __builtin_isnan(value) != 0 ? linear_value(std::span(terms, terms[0].index), raw) : value;
}

}  // namespace deepwood

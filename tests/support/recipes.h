#pragma once

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "tests/support/random_model.h"

namespace deepwood::test {

struct NamedRecipe {
  std::string name;
  std::string kernels;  // the initials of those that must take the model, in alphabetical order
  ModelRecipe recipe;

  friend std::ostream& operator<<(std::ostream& out, const NamedRecipe& named) {
    return out << named.name;
  }
};

// Between them, these reach every form of tree, table, key and leaf that the kernels tell apart.
inline std::vector<NamedRecipe> recipes() {
  using enum TreeShape;
  const std::vector<NamedRecipe> shapes = {
      {"NoTrees", "bw", {.trees = 0}},
      {"OnlyLeaves", "bflw", {.trees = 3, .leaves = 1}},
      {"Tiny", "bflw", {.trees = 70, .leaves = 12}},
      {"Leaves31", "bflw", {.leaves = 31, .shape = kIrregular}},
      {"Depth6", "bflw", {.leaves = 64, .shape = kComplete, .numeric_columns = 12}},
      {"Depth7",
       "bflw",
       {.leaves = 128, .shape = kComplete, .numeric_columns = 2, .thresholds = 900}},
      {"Depth8", "bflw", {.trees = 18, .leaves = 256, .shape = kComplete}},
      {"Mixed", "bflw", {.outputs = 3, .trees = 140, .leaves = 256, .numeric_columns = 25}},
      {"FewThresholds", "bw", {.leaves = 40, .numeric_columns = 60, .thresholds = 3}},
      {"Symmetric", "bfw", {.trees = 5, .leaves = 1024, .shape = kSymmetric}},
      {"Categories", "blw", {.leaves = 100, .categorical_columns = 4}},
      {"Categories200", "blw", {.trees = 5, .categorical_columns = 3, .categories = 200}},
      {"Categories600", "blw", {.trees = 5, .categorical_columns = 3, .categories = 600}},
      {"Vectors", "bflw", {.outputs = 5, .leaf_kind = LeafKind::kVector, .distinct_leaves = 2}},
      {"Linear", "bfw", {.outputs = 2, .leaves = 300, .leaf_kind = LeafKind::kLinear}},
      {"TwoForests", "bflw", {.forests = {Precision::kFloat64, {}}, .outputs = 2}},
      {"Chain", "bfw", {.trees = 3, .leaves = 700, .shape = kChain}},
      {"Deep",
       "w",
       {.trees = 4,
        .leaves = 9000,
        .shape = kIrregular,
        .categorical_columns = 1,
        .distinct_leaves = 700}},
      {"DeepAndWide",
       "w",
       {.trees = 2,
        .leaves = 70000,
        .shape = kIrregular,
        .numeric_columns = 1100,
        .thresholds = 4}},
      {"Between",
       "bflw",
       {.leaves = 64, .numeric_columns = 3, .thresholds = 400, .rows_between = true}},
      {"BetweenFew", "bflw", {.leaves = 16, .thresholds = 20, .rows_between = true}},
      {"SmallLinear",
       "bflw",
       {.outputs = 2, .trees = 70, .leaves = 30, .leaf_kind = LeafKind::kLinear}},
      {"OrderedLinear",
       "bflw",
       {.trees = 20, .leaves = 30, .leaf_kind = LeafKind::kLinear, .like_lightgbm = true}},
      {"LargeOrderedLinear",
       "bflw",
       {.trees = 6, .leaves = 200, .leaf_kind = LeafKind::kLinear, .like_lightgbm = true}},
      {"WideVectors",
       "bflw",
       {.outputs = 27, .trees = 9, .leaves = 200, .leaf_kind = LeafKind::kVector}},
      {"LargeVectors",
       "bfw",
       {.outputs = 3, .trees = 5, .leaves = 900, .leaf_kind = LeafKind::kVector}},
      {"VeryWide",
       "bw",
       {.trees = 150,
        .leaves = 64,
        .numeric_columns = 1900,
        .categorical_columns = 30,
        .thresholds = 3}},
      {"Wide", "bw", {.trees = 40, .leaves = 16, .numeric_columns = 300}},
  };
  std::vector<NamedRecipe> all;
  for (NamedRecipe named : shapes) {
    const std::string name = named.name;
    for (const Precision precision : {Precision::kFloat32, Precision::kFloat64}) {
      named.name = name + (precision == Precision::kFloat32 ? "Float" : "Double");
      named.recipe.seed = all.size() + 1;
      named.recipe.keys = precision;
      named.recipe.forests.back() = precision;
      all.push_back(named);
    }
  }
  return all;
}

// Any NaN matches any other.
inline ::testing::AssertionResult same_bits(std::span<const double> found,
                                            std::span<const double> expected) {
  if (found.size() != expected.size()) {
    return ::testing::AssertionFailure() << found.size() << " numbers, not " << expected.size();
  }
  for (size_t i = 0; i < found.size(); ++i) {
    if (std::bit_cast<uint64_t>(found[i]) != std::bit_cast<uint64_t>(expected[i]) &&
        !(std::isnan(found[i]) && std::isnan(expected[i]))) {
      return ::testing::AssertionFailure()
             << "number " << i << " is " << found[i] << ", not " << expected[i];
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace deepwood::test

#include "src/query/shap.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "accel/cpu/isa.h"
#include "index/key.h"
#include "tests/support/packed_model.h"
#include "tests/support/recipes.h"
#include "tests/support/sandbox.h"

namespace deepwood::test {
namespace {

// Adds the subtree's expected value when only the columns in `known` are, and returns its cover.
double add_expected(const Schema& schema, const Tree& tree, uint32_t at, const KeyedRow& row,
                    uint32_t known, std::vector<double>& sums) {
  const Node& node = tree.nodes[at];
  if (node.is_leaf()) {
    if (tree.role.leaf_kind == LeafKind::kScalar)
      return sums[0] = tree.values[node.leaf()], tree.covers[node.leaf()];
    for (const Term& term : tree.terms_of(node.leaf())) sums[term.index] = term.value;
    return tree.covers[node.leaf()];
  }
  std::vector<double> right(sums.size());
  const double left_cover = add_expected(schema, tree, node.left, row, known, sums);
  const double cover = left_cover + add_expected(schema, tree, node.left + 1, row, known, right);
  double left = left_cover / cover;
  if ((known >> schema.slots[node.slot()].source & 1) != 0) {
    const int64_t key = row.keys[node.slot()];
    left = key == kMissingKey<int64_t> ? node.missing_left()
           : node.is_set()             ? std::ranges::count(tree.set(node), key) == 0
                                       : key <= node.threshold;
  }
  for (size_t k = 0; k < sums.size(); ++k) sums[k] = left * sums[k] + (1 - left) * right[k];
  return cover;
}

// Shapley's own formula, over every set of columns, for a model of one forest.
std::vector<double> shapley_values(const PlainModel& model, const KeyedRow& row) {
  const size_t columns = model.schema.columns.size();
  std::vector<double> values(model.schema.sum_count() * (columns + 1));
  const auto weight = [&](int others) {
    const auto n = static_cast<double>(columns);
    return std::tgamma(others + 1) * std::tgamma(n - others) / std::tgamma(n + 1);
  };
  for (uint32_t known = 0; known < 1U << columns; ++known) {
    std::vector<double> sums = model.schema.forests[0].base;
    for (const Tree& tree : model.trees) {
      std::vector<double> own(tree.role.width);
      add_expected(model.schema, tree, 0, row, known, own);
      for (size_t k = 0; k < own.size(); ++k)
        sums[tree.role.output + k] += own[k] * tree.role.weight;
    }
    const int count = std::popcount(known);
    for (size_t k = 0; k < sums.size(); ++k) {
      double* own = &values[k * (columns + 1)];
      if (known == 0) own[columns] = sums[k];
      for (size_t c = 0; c < columns; ++c) {
        own[c] += sums[k] * ((known >> c & 1) != 0 ? weight(count - 1) : -weight(count));
      }
    }
  }
  return values;
}

class ShapValues : public ::testing::Test {
 protected:
  ~ShapValues() override { unsetenv("DEEPWOOD_ISA"); }

  Model open(size_t memory = 0, size_t threads = 1) const {
    return {std::make_shared<Context>(ContextOptions{memory, threads, IoMode::kBuffered}), path_};
  }

  static std::vector<double> ask(const Model& model, const Shap& shap,
                                 const std::vector<double>& rows, size_t chunk_rows = 0) {
    const Rows input = view(rows, model.schema().columns.size());
    std::vector<double> answers(input.count * model.width(Output::kShap));
    Request request;
    request.answers = answers.data();
    request.chunk_rows = chunk_rows;
    shap.run(input, request);
    return answers;
  }

  const Folder folder_;
  const std::string path_ = folder_ / "m.wood";
};

TEST_F(ShapValues, FollowShapleysFormula) {
  for (uint64_t seed = 1; seed <= 6; ++seed) {
    const RandomModel random({.seed = seed,
                              .keys = static_cast<Precision>(seed % 2),
                              .forests = {Precision::kFloat64},
                              .outputs = 3,
                              .trees = 6,
                              .leaves = 40,
                              .leaf_kind = seed % 3 == 0 ? LeafKind::kVector : LeafKind::kScalar,
                              .numeric_columns = 4,
                              .categorical_columns = 1});
    pack(random, path_);
    const Model model = open();
    const std::vector<double> rows = random.make_rows(6);
    const std::vector<double> found = ask(model, Shap(model), rows);
    const double* next = found.data();
    for (size_t at = 0; at < rows.size(); at += random.columns()) {
      for (const double expected : shapley_values(random.plain(), random.key(&rows[at]))) {
        ASSERT_NEAR(*next++, expected, 1e-12) << seed;
      }
    }
  }
}

TEST_F(ShapValues, SumToTheMarginAndNeverChangeTheirBits) {
  for (const NamedRecipe& named : recipes()) {
    if (named.recipe.leaf_kind == LeafKind::kLinear || named.recipe.leaves > 10000) continue;
    if (named.recipe.seed % 4 > 1) continue;  // each shape once, with either type of key
    SCOPED_TRACE(named.name);
    const RandomModel random(named.recipe);
    PackOptions options;
    options.layout = named.recipe.seed % 8 < 4 ? Layout::kTrex : Layout::kBlockset;
    pack(random, path_, options);
    const std::vector<double> rows = random.make_rows(75);
    const Model model = open(0, 3);
    const Shap shap(model);
    const std::vector<double> found = ask(model, shap, rows);
    const double* next = found.data();
    for (const double margin : random.margins(rows)) {
      ASSERT_NEAR(std::accumulate(next, next + random.columns() + 1, 0.0), margin,
                  named.recipe.keys == Precision::kFloat32 ? 1e-4 : 1e-10);
      next += random.columns() + 1;
    }

    const uint64_t reads = model.stats().reads;
    EXPECT_TRUE(same_bits(ask(model, shap, rows, 5), found));
    EXPECT_EQ(model.stats().reads, reads) << "the trees were not kept";
    for (const Isa* isa : supported_isas()) {
      setenv("DEEPWOOD_ISA", isa->name.data(), 1);
      const Model other = open();
      EXPECT_TRUE(same_bits(ask(other, Shap(other), rows), found)) << isa->name;
    }
  }
}

TEST_F(ShapValues, StayWithinTheBudget) {
  const RandomModel random({.trees = 100, .leaves = 400, .shape = TreeShape::kIrregular});
  pack(random, path_);
  const std::vector<double> rows = random.make_rows(100);
  const Model ample = open();
  const std::vector<double> expected = ask(ample, Shap(ample), rows);
  size_t answered = 0;
  for (size_t memory = 400 << 10; memory < 8 << 20; memory += memory / 2) {
    const Model model = open(memory, 2);
    try {
      EXPECT_TRUE(same_bits(ask(model, Shap(model), rows), expected));
      ++answered;
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kBudget);
    }
    EXPECT_LE(model.stats().peak_memory, memory);
  }
  EXPECT_GE(answered, 5);
}

}  // namespace
}  // namespace deepwood::test

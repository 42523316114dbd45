// Packed random models, under every layout, locator, kernel, budget, batch size and thread count.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "src/engine/cell_store.h"
#include "tests/support/packed_model.h"
#include "tests/support/recipes.h"
#include "tests/support/sandbox.h"

namespace deepwood::test {
namespace {

class Exactness : public ::testing::TestWithParam<NamedRecipe> {
 protected:
  ~Exactness() override {
    unsetenv("DEEPWOOD_KERNEL");
    unsetenv("DEEPWOOD_LOCATOR");
  }

  void pack_as(Layout layout) const {
    const uint64_t seed = GetParam().recipe.seed;
    PackOptions options;
    options.block_size = seed % 3 == 0 ? 4096 : 512;
    options.compress = seed % 4 == 1;
    options.layout = layout;
    pack(random_, path_, options);
  }

  Model open(size_t memory, size_t threads) const {
    return {std::make_shared<Context>(ContextOptions{memory, threads, IoMode::kBuffered}), path_};
  }

  // Random rows lie on and beside the thresholds. These start with some far beyond them all.
  std::vector<double> make_rows(size_t count) const {
    std::vector<double> rows = random_.make_rows(count);
    auto row = rows.begin() + static_cast<ptrdiff_t>(random_.columns());
    for (const double value : {std::numeric_limits<double>::quiet_NaN(), 3e38, -3e38}) {
      row = std::fill_n(row, random_.columns(), value);
    }
    return rows;
  }

  void expect_margins(std::initializer_list<const char*> kernels, size_t most_rows) const {
    const std::vector<double> rows = make_rows(most_rows);
    const std::vector<double> expected = random_.margins(rows);
    const Summary summary = open(0, 1).summary();
    for (const char* kernel : kernels) {
      setenv("DEEPWOOD_KERNEL", kernel, 1);
      for (const size_t memory :
           {summary.least_memory, summary.canopy_memory + 300000, size_t{1} << 30}) {
        const bool tight = memory == summary.least_memory;
        if (tight && kernel != *kernels.begin()) continue;
        for (const size_t threads : {1, 3}) {
          const Model model = open(memory, threads);
          for (const auto& [count, chunk] :
               {std::pair<size_t, size_t>{1, 0}, {50, 7}, {tight ? 90 : most_rows, 0}}) {
            const std::vector part(rows.begin(), rows.begin() + rows.size() / most_rows * count);
            EXPECT_TRUE(same_bits(predict(model, part, Output::kMargin, chunk),
                                  std::span(expected).first(expected.size() / most_rows * count)))
                << model.stats().kernel << ", " << memory << " bytes, " << threads << " threads, "
                << count;
          }
          EXPECT_LE(model.stats().peak_memory, memory);
          if (memory == size_t{1} << 30 && (*kernel == 'w' || *kernel == 's')) {
            EXPECT_TRUE(model.stats().kernel.starts_with(kernel)) << model.stats().kernel;
          }
        }
      }
    }
  }

  void expect_leaves_and_trees(std::initializer_list<const char*> kernels) const {
    const std::vector<double> rows = make_rows(200);
    const PlainModel& plain = random_.plain();
    std::vector<double> ids;
    std::vector<double> values;
    for (size_t at = 0; at < rows.size(); at += random_.columns()) {
      const KeyedRow row = random_.key(&rows[at]);
      for (const Tree& tree : plain.trees) {
        ids.push_back(tree.ids[find_leaf(tree, row)]);
        const Forest& forest = plain.schema.forests[tree.role.forest];
        std::vector<double> sums(forest.base.size());
        add_tree(tree, row, forest.sum, sums);
        values.insert(values.end(), &sums[tree.role.output],
                      &sums[tree.role.output] + tree.role.width);
      }
    }
    const size_t least = open(0, 1).summary().least_memory;
    for (const char* kernel : kernels) {
      setenv("DEEPWOOD_KERNEL", kernel, 1);
      for (const size_t memory : {least + 250000, size_t{0}}) {
        const Model model = open(memory, 2);
        for (const size_t chunk : {0, 3}) {
          EXPECT_TRUE(same_bits(predict(model, rows, Output::kLeaf, chunk), ids)) << kernel;
          EXPECT_TRUE(same_bits(predict(model, rows, Output::kPerTree, chunk), values)) << kernel;
        }
        if (memory == 0 && *kernel == 'w' && !plain.trees.empty()) {
          EXPECT_TRUE(model.stats().kernel.starts_with(kernel)) << model.stats().kernel;
        }
      }
    }
  }

  const RandomModel random_{GetParam().recipe};
  const Folder folder_;
  const std::string path_ = folder_ / "m.wood";
};

TEST_P(Exactness, BlocksetHasTheReferenceBits) {
  pack_as(Layout::kBlockset);
  expect_margins({"", "stored", "bitsliced", "lanes", "fans", "walk"}, 1100);
  expect_leaves_and_trees({"", "stored", "bitsliced", "lanes", "fans", "walk"});
  EXPECT_NO_THROW(open(0, 1).verify());
}

TEST_P(Exactness, TrexHasTheReferenceBitsWithEitherLocator) {
  pack_as(Layout::kTrex);
  ASSERT_EQ(open(0, 1).summary().layout, "trex");
  setenv("DEEPWOOD_LOCATOR", "canopy", 1);
  expect_margins({"stored", "walk"}, 300);
  expect_leaves_and_trees({"stored"});
  EXPECT_NO_THROW(open(0, 1).verify());
  if (open(0, 1).summary().index_bytes == 0) return;  // every tree is one cell

  setenv("DEEPWOOD_LOCATOR", "index", 1);
  expect_margins({"stored"}, 300);
  expect_leaves_and_trees({"stored"});
  const Model model = open(0, 1);
  predict(model, make_rows(4));
  EXPECT_EQ(model.store().locators.latest(), "index");
}

INSTANTIATE_TEST_SUITE_P(Recipes, Exactness, ::testing::ValuesIn(recipes()),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace deepwood::test

// Packed random models, under every kernel, budget, batch size and thread count.
#include <gtest/gtest.h>

#include <cstdlib>

#include "tests/support/packed_model.h"
#include "tests/support/recipes.h"
#include "tests/support/sandbox.h"

namespace deepwood::test {
namespace {

class Exactness : public ::testing::TestWithParam<NamedRecipe> {
 protected:
  Exactness() {
    const uint64_t seed = GetParam().recipe.seed;
    PackOptions options;
    options.block_size = seed % 3 == 0 ? 4096 : 512;
    options.compress = seed % 4 == 1;
    pack(random_, path_, options);
  }
  ~Exactness() override { unsetenv("DEEPWOOD_KERNEL"); }

  Model open(size_t memory, size_t threads) const {
    return {std::make_shared<Context>(ContextOptions{memory, threads, IoMode::kBuffered}), path_};
  }

  const RandomModel random_{GetParam().recipe};
  const Folder folder_;
  const std::string path_ = folder_ / "m.wood";
};

TEST_P(Exactness, MarginsHaveTheReferenceBits) {
  const std::vector<double> rows = random_.make_rows(1100);
  const std::vector<double> expected = random_.margins(rows);
  const Summary summary = open(0, 1).summary();
  for (const char* kernel : {"stored", "bitsliced", "lanes", "walk", ""}) {
    setenv("DEEPWOOD_KERNEL", kernel, 1);
    for (const size_t memory :
         {summary.least_memory, summary.canopy_memory + 300000, size_t{1} << 30}) {
      const bool tight = memory == summary.least_memory;
      if (tight && *kernel != '\0') continue;
      for (const size_t threads : {1, 3}) {
        const Model model = open(memory, threads);
        for (const auto& [count, chunk] :
             {std::pair<size_t, size_t>{1, 0}, {50, 7}, {tight ? 90 : 1100, 0}}) {
          const std::vector part(rows.begin(), rows.begin() + std::ssize(rows) / 1100 * count);
          EXPECT_TRUE(same_bits(predict(model, part, Output::kMargin, chunk),
                                std::span(expected).first(expected.size() / 1100 * count)))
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

TEST_P(Exactness, LeavesAndTreesAreTheReferences) {
  const std::vector<double> rows = random_.make_rows(200);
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
  for (const size_t memory : {open(0, 1).summary().least_memory + 250000, size_t{0}}) {
    const Model model = open(memory, 2);
    for (const size_t chunk : {0, 3}) {
      EXPECT_TRUE(same_bits(predict(model, rows, Output::kLeaf, chunk), ids));
      EXPECT_TRUE(same_bits(predict(model, rows, Output::kPerTree, chunk), values));
    }
  }
  EXPECT_NO_THROW(open(0, 1).verify());
}

INSTANTIATE_TEST_SUITE_P(Recipes, Exactness, ::testing::ValuesIn(recipes()),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace deepwood::test

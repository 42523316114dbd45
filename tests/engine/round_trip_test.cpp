// What is packed comes back whole, and always as the same bytes.
#include <gtest/gtest.h>

#include "layout/read/tree_reader.h"
#include "src/engine/cell_store.h"
#include "tests/support/packed_model.h"
#include "tests/support/recipes.h"
#include "tests/support/sandbox.h"

namespace deepwood::test {
namespace {

// A set by its codes, since its position is not kept.
std::vector<std::vector<int64_t>> splits_of(const Tree& tree) {
  std::vector<std::vector<int64_t>> all;
  for (const Node& node : tree.nodes) {
    std::vector<int64_t>& fields = all.emplace_back(std::vector<int64_t>{node.left, node.test});
    if (node.is_leaf()) continue;
    if (node.is_set()) {
      fields.insert(fields.end(), tree.set(node).begin(), tree.set(node).end());
    } else {
      fields.push_back(node.threshold);
    }
  }
  return all;
}

std::vector<double> leaves_of(const Tree& tree) {
  std::vector<double> all = tree.values;
  all.insert(all.end(), tree.term_ends.begin(), tree.term_ends.end());
  for (const Term& term : tree.terms) all.insert(all.end(), {1.0 * term.index, term.value});
  return all;
}

class RoundTrip : public ::testing::TestWithParam<NamedRecipe> {};

TEST_P(RoundTrip, GivesTheSameTreesFromTheSameBytesAtAnyBudget) {
  const RandomModel random(GetParam().recipe);
  const Folder folder;
  PackOptions options;
  options.compress = GetParam().recipe.seed % 2 == 0;
  pack(random, folder / "a.wood", options);
  options.memory = size_t{48} << 20;
  pack(random, folder / "b.wood", options);
  EXPECT_TRUE(read_file(folder / "a.wood") == read_file(folder / "b.wood"));

  const Model model(std::make_shared<Context>(ContextOptions{}), folder / "a.wood");
  size_t count = 0;
  read_trees(model.store().file, Notes::kRead, [&](const Tree& found) {
    const Tree& packed = random.plain().trees.at(count++);
    EXPECT_TRUE(splits_of(found) == splits_of(packed)) << "tree " << count;
    EXPECT_TRUE(same_bits(leaves_of(found), leaves_of(packed)));
    EXPECT_TRUE(same_bits(found.covers, packed.covers));
    EXPECT_TRUE(found.ids == packed.ids);
  });
  EXPECT_EQ(count, random.plain().trees.size());
}

INSTANTIATE_TEST_SUITE_P(Recipes, RoundTrip, ::testing::ValuesIn(recipes()),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace deepwood::test

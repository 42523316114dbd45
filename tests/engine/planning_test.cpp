// What the engine reads, keeps and builds.
#include <gtest/gtest.h>

#include "io/base/size.h"
#include "tests/support/packed_model.h"
#include "tests/support/recipes.h"
#include "tests/support/sandbox.h"

namespace deepwood::test {
namespace {

constexpr uint32_t kTrees = 12;

class Planning : public ::testing::Test {
 protected:
  Planning() {
    PackOptions options;
    options.layout = Layout::kBlockset;
    pack(forest(), path_, options);
  }

  static const RandomModel& forest() {
    static const RandomModel model(
        {.trees = kTrees, .leaves = 1 << 14, .shape = TreeShape::kIrregular, .thresholds = 5000});
    return model;
  }
  Model open(size_t memory) const {
    return {std::make_shared<Context>(ContextOptions{memory, 1, IoMode::kAuto}), path_};
  }

  const Folder folder_;
  const std::string path_ = folder_ / "m.wood";
};

TEST_F(Planning, OpeningAndAFirstRowReadLittle) {
  const Model model = open(0);
  EXPECT_LE(model.stats().reads, 2);
  predict(model, forest().make_rows(1));
  EXPECT_LE(model.stats().reads, 4 + 2 * kTrees);
  EXPECT_LT(model.stats().bytes_read, model.summary().file_bytes / 2);
  EXPECT_TRUE(model.stats().kernel.starts_with("stored"));
}

TEST_F(Planning, WithTheCanopyKeptARowReadsOnceForEachTree) {
  const Model model = open(open(0).summary().canopy_memory);
  predict(model, forest().make_rows(300));
  for (uint64_t seed = 2; seed < 30; ++seed) {
    const uint64_t before = model.stats().reads;
    predict(model, forest().make_rows(1, seed));
    EXPECT_LE(model.stats().reads - before, kTrees);
  }
}

TEST_F(Planning, AChunkReadsNoBlockTwice) {
  const Model model = open(size_t{3} << 19);
  predict(model, forest().make_rows(8000));
  EXPECT_TRUE(model.stats().kernel.starts_with("stored"));
  // Blocks at the seams between trees are the exception.
  EXPECT_LE(model.stats().bytes_read, model.summary().file_bytes + 2 * kTrees * 4096);
}

TEST_F(Planning, AModelThatFitsBecomesResidentWithUseAndGivesWayToOthers) {
  const Model model = open(open(0).summary().resident_memory);
  const std::vector<double> rows = forest().make_rows(2000);
  for (int call = 0; call < 30; ++call) predict(model, rows);
  EXPECT_FALSE(model.stats().kernel.starts_with("stored"));
  const uint64_t reads = model.stats().reads;
  predict(model, forest().make_rows(2000, 2));
  EXPECT_EQ(model.stats().reads, reads);

  Budget& budget = model.context().budget;
  const Reservation other =
      budget.reserve(budget.limit() - model.summary().canopy_memory, "a test");
  EXPECT_TRUE(same_bits(predict(model, rows), forest().margins(rows)));
  EXPECT_TRUE(model.stats().kernel.starts_with("stored"));
}

TEST_F(Planning, ShallowTreesGetAKernelForEachBatchSize) {
  const RandomModel boosted({.trees = 200, .leaves = 64, .shape = TreeShape::kComplete});
  pack(boosted, path_);
  const Model model = open(0);
  predict(model, boosted.make_rows(20000));
  EXPECT_TRUE(model.stats().kernel.starts_with("bitsliced"));
  const std::vector<double> row = boosted.make_rows(1);
  for (int call = 0; call < 20000; ++call) predict(model, row);
  const std::string kernel = model.stats().kernel;
  EXPECT_TRUE(kernel.starts_with("lanes") || kernel == "walk/baseline") << kernel;
}

TEST_F(Planning, TooSmallABudgetIsRefusedWithTheLeastThatWorks) {
  const size_t least = open(0).summary().least_memory;
  for (const size_t memory : {size_t{1}, least - 1}) {
    EXPECT_TRUE(fails(ErrorKind::kBudget, "at least " + format_size(least), [&] { open(memory); }));
  }
}

TEST_F(Planning, ACancelledCallLeavesTheModelWorking) {
  const Model model = open(0);
  const std::vector<double> rows = forest().make_rows(100);
  std::vector<double> answers(100);
  Request request;
  request.answers = answers.data();
  request.cancelled = [] { return true; };
  EXPECT_TRUE(fails(ErrorKind::kCancelled, "", [&] { model.predict(view(rows, 6), request); }));
  EXPECT_TRUE(same_bits(predict(model, rows), forest().margins(rows)));
}

}  // namespace
}  // namespace deepwood::test

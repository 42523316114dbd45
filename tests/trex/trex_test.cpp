// What the T-REX layout reads, and when it is chosen.
#include <gtest/gtest.h>

#include <algorithm>
#include <limits>

#include "io/memory_source.h"
#include "layout/format/box_page.h"
#include "layout/write/cell_map.h"
#include "src/engine/cell_store.h"
#include "tests/support/recipes.h"
#include "tests/support/sandbox.h"
#include "tests/trex/map_forest.h"

namespace deepwood::test {
namespace {

constexpr MapForest kMap{.trees = 96, .leaves = 8000};

Model open(const std::string& path, size_t memory = 0, size_t threads = 1) {
  return {std::make_shared<Context>(ContextOptions{memory, threads, IoMode::kBuffered}), path};
}

// One forest in both layouts.
struct Files {
  Files() {
    kMap.pack(blockset, packed_as(Layout::kBlockset));
    kMap.pack(trex, packed_as(std::nullopt));
  }
  const Folder folder;
  const std::string blockset = folder / "blockset.wood";
  const std::string trex = folder / "trex.wood";
};

const Files& files() {
  static const Files made;
  return made;
}

Model open_in_a_sixth(const std::string& path, size_t threads = 1) {
  return open(path, open(path).summary().file_bytes / 6, threads);
}

// The mean reads of rows that come one at a time, once the canopy or the index is cached.
double reads_per_row(const Model& model) {
  const Model reference = open(files().blockset);
  uint64_t before = 0;
  for (uint32_t seed = 0; seed < 300; ++seed) {
    if (seed == 200) before = model.stats().reads;
    const std::vector<double> row = kMap.rows(1, seed);
    EXPECT_TRUE(same_bits(predict(model, row), predict(reference, row)));
  }
  return static_cast<double>(model.stats().reads - before) / 100;
}

TEST(Trex, AutoTakesItForAMapAndItReadsAsSimulated) {
  const Summary summary = open(files().trex).summary();
  ASSERT_EQ(summary.layout, "trex");
  EXPECT_LT(summary.file_bytes, 1.5 * open(files().blockset).summary().file_bytes);
  EXPECT_EQ(summary.comparison->curve.size(), 2);
  const Setting canopy("DEEPWOOD_LOCATOR", "canopy");
  const double blockset = reads_per_row(open_in_a_sixth(files().blockset));
  const double trex = reads_per_row(open_in_a_sixth(files().trex));
  EXPECT_LT(10 * trex, blockset);
  EXPECT_NEAR(summary.comparison->trex.reads, trex, 0.5 * trex);
  EXPECT_NEAR(summary.comparison->blockset.reads, blockset, 0.15 * blockset);
}

TEST(Trex, TheIndexSettlesMostTreesFromAFewPages) {
  const Setting index("DEEPWOOD_LOCATOR", "index");
  const Model model = open_in_a_sixth(files().trex);
  EXPECT_LT(reads_per_row(model), kMap.trees / 6);
  EXPECT_EQ(model.store().locators.latest(), "index");
  EXPECT_LT(model.summary().unsettled_per_row, kMap.trees / 5);
  EXPECT_LT(model.summary().pages_per_row, model.store().file.totals().index_pages / 2);
  EXPECT_LE(model.stats().peak_memory, model.context().budget.limit());
}

TEST(Trex, ThePlannerTakesTheIndexOnceSingleRowsHavePaidForIt) {
  const Model model = open(files().trex, open(files().trex).summary().file_bytes / 3);
  predict(model, kMap.rows(1));
  EXPECT_EQ(model.store().locators.latest(), "canopy");
  reads_per_row(model);
  EXPECT_EQ(model.store().locators.latest(), "index");
  predict(model, kMap.rows(20));
  EXPECT_EQ(model.store().locators.latest(), "canopy");

  const Setting wrong("DEEPWOOD_LOCATOR", "compass");
  EXPECT_TRUE(fails(ErrorKind::kInvalidArgument, "canopy, index", [] { open(files().trex); }));
}

TEST(Trex, ABatchGoesAlongTheCurve) {
  const std::vector<double> rows = kMap.rows(500);
  for (const Output output : {Output::kMargin, Output::kLeaf}) {
    const std::vector<double> expected = predict(open(files().blockset), rows, output);
    for (const size_t threads : {1, 3}) {
      const Model model = open_in_a_sixth(files().trex, threads);
      EXPECT_TRUE(same_bits(predict(model, rows, output), expected));
      EXPECT_LE(model.stats().peak_memory, model.context().budget.limit());
      if (output == Output::kLeaf) continue;
      const RowCost alone = model.summary().comparison->trex;
      EXPECT_LT(model.stats().reads, 500 * alone.reads / 2);
      EXPECT_LT(model.stats().bytes_read, 500 * alone.bytes / 2);
    }
  }
}

TEST(Trex, ReadingItWholeTakesAFewSweeps) {
  const Setting walk("DEEPWOOD_KERNEL", "walk");
  const Model model = open(files().trex);
  predict(model, kMap.rows(1));
  EXPECT_TRUE(model.stats().kernel.starts_with("walk"));
  EXPECT_LT(model.stats().bytes_read, 6 * model.summary().file_bytes);
  EXPECT_LT(model.stats().reads, model.summary().cells / 20);
}

// Counts the times that a reader has to wait for the network, which carries 64 reads at once.
class DistantSource final : public BlockSource {
 public:
  DistantSource(Bytes bytes, int& rounds)
      : inner_(open_memory_source(bytes, "far")), rounds_(rounds) {}
  const std::string& name() const override { return inner_->name(); }
  std::string_view method() const override { return "test"; }
  uint64_t size() const override { return inner_->size(); }
  ReadCost cost() const override { return {.latency = 20e-3, .per_read = 1e-4, .bandwidth = 1e8}; }
  std::unique_ptr<ReadQueue> open_queue() override { return std::make_unique<Queue>(*this); }

 private:
  struct Queue final : ReadQueue {
    explicit Queue(DistantSource& source)
        : inner(source.inner_->open_queue()), rounds(source.rounds_) {}
    size_t depth() const override { return 64; }
    void submit(std::span<const Read> reads) override {
      inner->submit(reads);
      sent += reads.size();
    }
    uint64_t wait() override {
      if (arrived == 0) {
        ++rounds;
        arrived = std::exchange(sent, 0);
      }
      --arrived;
      return inner->wait();
    }
    std::unique_ptr<ReadQueue> inner;
    int& rounds;
    size_t sent = 0;
    size_t arrived = 0;
  };

  std::unique_ptr<BlockSource> inner_;
  int& rounds_;
};

TEST(Trex, AFirstPredictionFromAfarTakesFourRounds) {
  const std::string bytes = read_file(files().trex);
  for (uint32_t seed = 0; seed < 5; ++seed) {
    int rounds = 0;
    const Model model(std::make_shared<Context>(ContextOptions{64 << 20, 1}),
                      std::make_unique<DistantSource>(bytes_of(bytes), rounds));
    const std::vector<double> row = kMap.rows(1, seed);
    EXPECT_TRUE(same_bits(predict(model, row), predict(open(files().blockset), row)));
    EXPECT_LE(rounds, 4);
    EXPECT_LT(model.stats().bytes_read, bytes.size() / 14);
  }
}

TEST(Trex, DamageToTheIndexIsAnError) {
  const std::string good = read_file(files().trex);
  const auto header = load<Header>(bytes_of(good).data());
  const Setting index("DEEPWOOD_LOCATOR", "index");
  const std::vector<double> missing(2,
                                    std::numeric_limits<double>::quiet_NaN());  // tests every page
  for (const Section& section : header.sections) {
    if (section.type != SectionType::kIndex && section.type != SectionType::kSpace) continue;
    // The last page lies just before the index section.
    for (const uint64_t at : {section.offset - 1, section.offset + 5}) {
      std::string bad = good;
      bad[at] ^= 4;
      const Model model(std::make_shared<Context>(ContextOptions{}),
                        open_memory_source(bytes_of(bad), "bad"));
      EXPECT_TRUE(fails(ErrorKind::kDamaged, "checksum", [&] { predict(model, missing); }));
    }
  }
}

TEST(Trex, PacksWithinASmallBudgetByWayOfTheDisk) {
  const Folder folder;
  const std::vector<double> rows = kMap.rows(300);
  const std::vector<double> expected = predict(open(files().blockset), rows);
  kMap.pack(folder / "m.wood", packed_as(Layout::kTrex, 10 << 20));
  const Model model = open(folder / "m.wood");
  EXPECT_EQ(model.summary().layout, "trex");
  EXPECT_TRUE(same_bits(predict(model, rows), expected));
  EXPECT_NO_THROW(model.verify());
}

TEST(Trex, AutoLeavesBlocksetWhereTheBudgetHasNoRoomForIt) {
  const Folder folder;
  const MapForest forest{.trees = 30, .leaves = 6000};
  const size_t memory = 5100 << 10;
  forest.pack(folder / "m.wood", packed_as(std::nullopt, memory));
  EXPECT_EQ(open(folder / "m.wood").summary().layout, "blockset");
  EXPECT_TRUE(fails(ErrorKind::kBudget, "too small",
                    [&] { forest.pack(folder / "m.wood", packed_as(Layout::kTrex, memory)); }));
  forest.pack(folder / "m.wood", {});
  EXPECT_EQ(open(folder / "m.wood").summary().layout, "trex");
}

TEST(Trex, AutoLeavesBlocksetForBatchesAndSmallModels) {
  const Folder folder;
  PackOptions options;
  options.workload = Workload::kBatch;
  MapForest{.trees = 30}.pack(folder / "batch.wood", options);
  MapForest{.trees = 100, .leaves = 64}.pack(folder / "small.wood", {});
  for (const char* name : {"batch.wood", "small.wood"}) {
    const Summary summary = open(folder / name).summary();
    EXPECT_EQ(summary.layout, "blockset");
    EXPECT_GT(summary.comparison.value().trex.seconds, 0.85 * summary.comparison->blockset.seconds);
  }
  EXPECT_FALSE(open(files().blockset).summary().comparison);
}

TEST(Trex, IsExactOn784Features) {
  const Folder folder;
  const MapForest forest{.trees = 12, .leaves = 2000, .columns = 784};
  forest.pack(folder / "blockset.wood", packed_as(Layout::kBlockset));
  forest.pack(folder / "trex.wood", packed_as(Layout::kTrex));
  std::vector<double> rows = forest.rows(100);
  std::fill_n(rows.begin(), 784, std::numeric_limits<double>::quiet_NaN());
  const Setting stored("DEEPWOOD_KERNEL", "stored");
  for (const char* locator : {"canopy", "index"}) {
    const Setting forced("DEEPWOOD_LOCATOR", locator);
    const Model model = open(folder / "trex.wood");
    EXPECT_TRUE(same_bits(predict(model, rows), predict(open(folder / "blockset.wood"), rows)));
    EXPECT_EQ(model.store().locators.latest(), locator);
  }
}

TEST(CellMap, PrunesEmptyAndRedundantBoxes) {
  // x > 10 leads to a split on a slot that the space lacks; x <= 10, to one that no row can pass.
  Tree tree;
  tree.nodes = {
      {10, 1, 0}, {20, 3, kMissingLeft}, {5, 5, 1 << kSlotShift}, {0, 0, 0}, {0, 0, 1}, {0, 0, 2},
      {0, 0, 3}};
  std::vector<CellPlan> plans;
  for (const uint32_t root : {3, 4, 5, 6, 2, 0}) plans.push_back({root, 0, 0, {}});
  const Space space{{{0, false, {10, 20}, {}}}};
  Budget budget(1 << 20);
  const CellMap map = map_cells(tree, plans, space, Crowd({}, space), budget);
  ASSERT_EQ(map.regions.size(), 2);
  EXPECT_EQ(plans[map.regions[0].cell].root, 3);
  EXPECT_EQ(plans[map.regions[1].cell].root, 2);
  EXPECT_EQ(map.parents, (std::vector<uint32_t>{5, 5, 4, 4, 5, 5}));
}

}  // namespace
}  // namespace deepwood::test

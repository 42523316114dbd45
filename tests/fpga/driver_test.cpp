// The driver and the RTL, with random stalls, against the reference walk.
#include "accel/fpga/host/driver.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <thread>

#include "accel/fpga/host/features.h"
#include "accel/fpga/host/pieces.h"
#include "accel/fpga/sim/simulated_transport.h"
#include "index/key.h"
#include "layout/write/tree_entry.h"
#include "tests/support/random_model.h"
#include "tests/support/recipes.h"

namespace deepwood::test {
namespace {

// A model on a device, and a lane for it.
class Loaded {
 public:
  Loaded(Device& device, const PlainModel& model, size_t chunk_rows) : model_(model) {
    std::vector<TreeEntry> entries;
    for (const Tree& tree : model.trees) {
      entries.push_back(describe(tree, std::vector(tree.leaf_count(), 1.0)));
    }
    const Placement placement{model.schema, entries, Yield::kTerminals, SIZE_MAX, chunk_rows, 1};
    EXPECT_EQ(device.offer(placement).refusal, "");
    program_ = device.load(placement);
    for (const Tree& tree : model.trees) program_->add(tree);
    program_->finish();
    lane_ = program_->make_lane();
  }

  // Returns the clock cycles.
  uint64_t expect_reference_leaves(std::span<const KeyedRow> rows) {
    std::vector<int64_t> wide;
    std::vector<int32_t> narrow;
    for (const KeyedRow& row : rows) wide.insert(wide.end(), row.keys.begin(), row.keys.end());
    narrow.reserve(wide.size());
    for (const int64_t key : wide) narrow.push_back(std::min<int64_t>(key, kMissingKey<int32_t>));
    Batch batch;
    batch.rows = rows.size();
    batch.keys = {wide.data(), model_.schema.slots.size(), 1};
    if (model_.schema.keys == Precision::kFloat32) batch.keys.keys = narrow.data();
    lane_->start(batch);
    const uint64_t cycles = lane_->wait().cycles;

    std::vector<uint32_t> found(rows.size());
    std::vector<uint32_t> expected(rows.size());
    for (size_t t = 0; t < model_.trees.size() && !::testing::Test::HasFailure(); ++t) {
      lane_->terminals(t, found);
      for (size_t r = 0; r < rows.size(); ++r) expected[r] = find_leaf(model_.trees[t], rows[r]);
      EXPECT_EQ(found, expected) << "tree " << t;
    }
    return cycles;
  }

 private:
  const PlainModel& model_;
  std::unique_ptr<Program> program_;
  std::unique_ptr<Lane> lane_;
};

std::unique_ptr<Device> simulated(uint32_t stall_percent, uint32_t seed = 1) {
  return fpga::open_device(fpga::open_simulator(stall_percent, seed));
}

std::vector<KeyedRow> keyed_rows(const RandomModel& model, size_t count) {
  const std::vector<double> values = model.make_rows(count);
  std::vector<KeyedRow> rows;
  for (size_t r = 0; r < count; ++r) rows.push_back(model.key(&values[r * model.columns()]));
  return rows;
}

class Engines : public ::testing::TestWithParam<NamedRecipe> {};

TEST_P(Engines, ReachTheReferenceLeaves) {
  const ModelRecipe& recipe = GetParam().recipe;
  const RandomModel model(recipe);
  const std::vector<KeyedRow> rows = keyed_rows(model, recipe.leaves > 2000 ? 40 : 300);
  const auto device = simulated(recipe.seed % 4 * 25, recipe.seed);
  Loaded loaded(*device, model.plain(), rows.size());
  loaded.expect_reference_leaves(rows);
  loaded.expect_reference_leaves(std::span(rows).last(1));
}

INSTANTIATE_TEST_SUITE_P(Recipes, Engines, ::testing::ValuesIn(recipes()),
                         [](const auto& info) { return info.param.name; });

PlainModel with_one_slot(SlotKind kind) {
  PlainModel model;
  model.schema.slots.emplace_back().kind = kind;
  return model;
}

Tree& add_stump(PlainModel& model, int64_t threshold, uint32_t flags) {
  Tree& tree = model.trees.emplace_back();
  tree.nodes = {{threshold, 1, flags}, {0, 0, 0}, {0, 0, 1}};
  return tree;
}

std::vector<KeyedRow> rows_around(std::initializer_list<int64_t> keys) {
  std::vector<KeyedRow> rows = {{{kMissingKey<int64_t>}, {}}, {{kOtherKey}, {}}};
  for (const int64_t key : keys) {
    for (int64_t near = key - 4; near <= key + 4; ++near) rows.push_back({{near}, {}});
  }
  return rows;
}

TEST(Features, ASlotMayHaveMoreThresholdsThanSixteenBitsCount) {
  // One balanced tree over the keys 2, 4, 6 and so on.
  constexpr int64_t kLeaves = 1 << 17;
  PlainModel model = with_one_slot(SlotKind::kNumber);
  Tree& tree = model.trees.emplace_back();
  tree.nodes.resize(1);
  const auto grow = [&](const auto& self, size_t node, int64_t first, int64_t end) -> void {
    if (end - first == 1) {
      tree.nodes[node].test = first;
      return;
    }
    const int64_t middle = (first + end) / 2;
    const uint32_t left = tree.nodes.size();
    tree.nodes[node] = {2 * middle, left, middle % 3 == 0 ? kMissingLeft : 0};
    tree.nodes.resize(left + 2);
    self(self, left, first, middle);
    self(self, left + 1, middle, end);
  };
  grow(grow, 0, 0, kLeaves);
  constexpr int64_t kRun = 2 * fpga::Features::kMaxMarks;
  const auto rows = rows_around({0, kRun, 2 * kRun, 2 * kLeaves});
  Loaded(*simulated(0), model, rows.size()).expect_reference_leaves(rows);
}

TEST(Features, SetsMayBeEmptyScatteredOrLargerThanAnEngine) {
  constexpr int64_t kRun = fpga::Features::kMaxMarks;
  PlainModel model = with_one_slot(SlotKind::kCategory);
  std::vector<std::vector<uint32_t>> sets = {{}, {0}, {31, 32}, {5, 70, 71, 200}, {kRun - 1, kRun}};
  for (const uint32_t step : {1, 67}) {
    sets.emplace_back();
    for (uint32_t code = 0; code < kRun + 64; code += step) sets.back().push_back(code);
  }
  for (const std::vector<uint32_t>& set : sets) {
    for (const uint32_t missing : {0U, kMissingLeft}) {
      Tree& tree = add_stump(model, 0, kSetTest | missing);
      tree.sets = set;
      tree.sets.insert(tree.sets.begin(), set.size());
    }
  }
  const auto rows = rows_around({4, 32, 68, 200, 67 * 500, kRun, kRun + 64});
  Loaded(*simulated(30), model, rows.size()).expect_reference_leaves(rows);
}

TEST(Pieces, KeepToTheirLimitAndTheirForecast) {
  const RandomModel model({.trees = 30, .leaves = 400, .categorical_columns = 6});
  const fpga::Features features(model.plain().schema, model.plain().trees);
  for (const size_t limit : {8, 50, 2047}) {
    for (const Tree& tree : model.plain().trees) {
      std::vector<fpga::Piece> pieces;
      add_pieces(tree, features, limit, pieces);
      size_t nodes = 0;
      for (const fpga::Piece& piece : pieces) {
        ASSERT_LE(piece.nodes.size(), limit);
        ASSERT_LE(piece.exits.size(), limit + 1);
        nodes += piece.nodes.size();
      }
      const size_t most = fpga::most_nodes(tree.leaf_count() - 1, tree.sets.size());
      ASSERT_LE(nodes, most);
      ASSERT_LE(pieces.size(), fpga::most_pieces(most, limit));
    }
  }
}

// Clock cycles are the same on every machine.
TEST(Cycles, EnginesTakeAStepEveryClockAndKeepTheirNodes) {
  constexpr size_t kRows = 2000;
  constexpr size_t kTrees = 16;  // two in each of the eight engines
  constexpr size_t kDepth = 9;
  const RandomModel model({.trees = kTrees, .leaves = 1 << kDepth, .shape = TreeShape::kComplete});
  const std::vector<KeyedRow> rows = keyed_rows(model, kRows);
  const auto device = simulated(0);
  ASSERT_THAT(device->traits().name, ::testing::HasSubstr(" 8 engines"));
  Loaded loaded(*device, model.plain(), kRows);
  const uint64_t first = loaded.expect_reference_leaves(rows);
  const uint64_t second = loaded.expect_reference_leaves(rows);
  EXPECT_GE(first - second, kTrees * ((1 << kDepth) - 1));
  EXPECT_GE(second, kRows * 2 * kDepth);
  EXPECT_LE(second, kRows * 2 * kDepth * 102 / 100);
}

TEST(Sharing, ModelsTakeTurnsOnOneDevice) {
  const auto device = simulated(20);
  const auto score = [&](uint64_t seed) {
    const RandomModel model({.seed = seed, .trees = 9, .categorical_columns = 1});
    const std::vector<KeyedRow> rows = keyed_rows(model, 20);
    Loaded loaded(*device, model.plain(), rows.size());
    for (int i = 0; i < 20; ++i) loaded.expect_reference_leaves(rows);
  };
  const std::jthread other(score, 2);
  score(1);
}

}  // namespace
}  // namespace deepwood::test

// The router, against a CPU and a device with set costs; the cut of hot tops; the tuning file.
#include <random>
#include <utility>

#include "accel/leaves.h"
#include "accel/offload/hot_top.h"
#include "accel/offload/router.h"
#include "tests/offload/rig.h"

namespace deepwood::test {
namespace {

// Runs jobs on a clock of its own. What really happens differs from the forecasts by set factors.
struct SetCosts {
  std::array<double, 3> times(size_t rows, double cpu_error, double device_error) const {
    Demand real = demand;
    real.kernel_seconds *= device_error;
    const double cpu = cpu_error * (0.3e-6 + 20e-9 * static_cast<double>(rows));
    return {cpu, device_seconds(terms, real, rows), share_work(terms, real, rows, cpu, 8).seconds};
  }

  double run(size_t rows, size_t rows_to_come = 0) {
    const std::array<double, 3> forecast = times(rows, 1, 1);
    route = router.choose(rows, rows_to_come, {forecast, opened ? 0 : terms.open_seconds});
    const double setup =
        route == Route::kCpu || std::exchange(opened, true) ? 0 : terms.open_seconds;
    const auto way = static_cast<size_t>(route);
    const double seconds = times(rows, cpu_error, device_error)[way] * noise(random);
    router.observe(route, rows, forecast[way], seconds);
    return setup + seconds;
  }

  double best_fixed(size_t rows) const {
    const std::array<double, 3> real = times(rows, cpu_error, device_error);
    return std::min(real[0], real[1]);
  }

  double cpu_error = 1;
  double device_error = 1;
  bool opened = false;
  DeviceTerms terms = {};
  Demand demand = {44, 4, 3e-9, 6e-9, 0, 0, 1 << 17, 8};
  Router router = {};
  Route route = Route::kCpu;
  std::mt19937 random = std::mt19937(1);
  std::uniform_real_distribution<double> noise = std::uniform_real_distribution(0.95, 1.05);
};

TEST(Router, StaysNearTheBestFixedChoiceThoughForecastsAreWrong) {
  for (const double cpu_error : {0.2, 1.0, 5.0}) {
    for (const double device_error : {0.2, 1.0, 20.0}) {
      for (size_t rows = 1; rows <= 10'000'000; rows = rows * 3 + 1) {
        SetCosts host{cpu_error, device_error, true};
        double seconds = 0;
        for (int job = 0; job < 1000; ++job) seconds += host.run(rows);
        EXPECT_LT(seconds, 1.15 * 1000 * host.best_fixed(rows))
            << rows << " rows, errors " << cpu_error << " and " << device_error;
      }
    }
  }
}

TEST(Router, PaysForSetUpOnlyWhenItIsEarned) {
  SetCosts brief;
  for (size_t left = 1'000'000; left > 0; left -= 50'000) brief.run(50'000, left - 50'000);
  EXPECT_FALSE(brief.opened);

  SetCosts announced;
  announced.run(50'000, 100'000'000);
  EXPECT_TRUE(announced.opened);

  SetCosts single_rows;
  for (int job = 0; job < 10'000; ++job) single_rows.run(1, 1'000'000'000);
  EXPECT_FALSE(single_rows.opened);

  SetCosts unannounced;
  double seconds = 0;
  while (!unannounced.opened) seconds += unannounced.run(100'000);
  EXPECT_GT(seconds, 2 * unannounced.terms.open_seconds);
  EXPECT_LT(seconds, 3 * unannounced.terms.open_seconds);
}

TEST(Router, UsesBothWhenTheyAreEvenlyMatched) {
  SetCosts host{.opened = true};
  host.demand.kernel_seconds = 20e-9;
  EXPECT_LT(host.run(10'000'000), 0.7 * host.best_fixed(10'000'000));
  EXPECT_EQ(host.route, Route::kBoth);
}

TEST(Router, LeavesABusyDeviceAndComesBack) {
  SetCosts host{.opened = true};
  const auto share_on_cpu = [&](double device_error) {
    host.device_error = device_error;
    int on_cpu = 0;
    for (int job = 0; job < 1000; ++job) {
      host.run(20'000);
      on_cpu += host.route == Route::kCpu ? 1 : 0;
    }
    return on_cpu / 1000.0;
  };
  EXPECT_LT(share_on_cpu(1), 0.05);
  EXPECT_GT(share_on_cpu(20), 0.9);
  EXPECT_LT(share_on_cpu(1), 0.3);
}

TEST(HotTop, LeadsEveryRowToItsLeafOrToACellOnItsPath) {
  const RandomModel model({.trees = 12, .leaves = 400, .categorical_columns = 2});
  const std::vector<double> rows = model.make_rows(100);
  const auto set_cost = [](const Tree&, const Node& node) -> size_t {
    return node.is_set() ? 3 : 1;
  };
  for (const Tree& tree : model.plain().trees) {
    const std::vector<LeafRange> ranges = leaf_ranges(tree);
    std::vector<uint32_t> roots;
    for (uint32_t node = 0; node < tree.nodes.size(); ++node) {
      if (ranges[node].depth % 3 == 0) roots.push_back(node);
    }
    for (const TopLimits& limits :
         {TopLimits{}, {0}, {1}, {37, SIZE_MAX, set_cost}, {200, 4}, {90, 50, nullptr, 40}}) {
      const HotTop top = cut_hot_top(tree, roots, limits);
      size_t cost = 0;
      for (const Node& node : top.tree.nodes) {
        if (!node.is_leaf()) cost += limits.split_cost != nullptr ? set_cost(tree, node) : 1;
      }
      EXPECT_LE(cost, limits.splits);
      EXPECT_LE(top.tree.sets.size(), limits.set_codes);
      EXPECT_LE(std::ranges::max(leaf_ranges(top.tree), {}, &LeafRange::depth).depth, limits.depth);
      for (size_t at = 0; at < rows.size(); at += model.columns()) {
        const KeyedRow row = model.key(&rows[at]);
        const auto [leaf, cell] = top.terminals.at(find_leaf(top.tree, row));
        const LeafRange range =
            cell == HotTop::kNoCell ? LeafRange{leaf, leaf, leaf + 1} : ranges[roots[cell]];
        ASSERT_TRUE(find_leaf(tree, row) >= range.first && find_leaf(tree, row) < range.end);
        ASSERT_TRUE(cell == HotTop::kNoCell || limits.splits != SIZE_MAX);
      }
    }
  }
}

TEST(HotTop, KeepsTheHottestCellWhole) {
  Tree tree =
      RandomModel({.trees = 1, .leaves = 64, .shape = TreeShape::kComplete}).plain().trees[0];
  std::ranges::fill(tree.covers, 1);
  tree.covers[42] = 100;
  const std::vector<LeafRange> ranges = leaf_ranges(tree);
  std::vector<uint32_t> roots;
  for (uint32_t node = 0; node < tree.nodes.size(); ++node) {
    if (ranges[node].depth == 0 || ranges[node].depth == 3) roots.push_back(node);
  }
  std::vector<uint32_t> leaves;
  for (const auto& [leaf, cell] : cut_hot_top(tree, roots, {14}).terminals) {
    if (cell == HotTop::kNoCell) leaves.push_back(leaf);
  }
  EXPECT_EQ(leaves, (std::vector<uint32_t>{40, 41, 42, 43, 44, 45, 46, 47}));
}

TEST(Tuning, ComesBackAsItWasSavedOrNamesItsFault) {
  const Folder folder;
  const Tuning tuning = {{"cuda", {.open_seconds = 0.1 + 0.2, .step_seconds = 1e-13}},
                         {"fpga", {}}};
  write_tuning(folder / "new/folder/tuning", tuning);
  EXPECT_EQ(read_tuning(folder / "new/folder/tuning"), tuning);
  EXPECT_TRUE(read_tuning(folder / "absent").empty());
  EXPECT_EQ(read_tuning(folder.write("edited", "\r\n cuda\tcpu_factor 2 \r\n"))["cuda"].cpu_factor,
            2);
  for (const char* line :
       {"cuda", "cuda speed 1", "cuda upload_rate 0", "cuda upload_rate nan",
        "cuda upload_rate 1e999", "cuda upload_rate 1,5", "cuda upload_rate 1 2"}) {
    const std::string path = folder.write("bad", std::string("# Terms\n") + line);
    EXPECT_TRUE(fails(ErrorKind::kIo, "line 2", [&] { read_tuning(path); })) << line;
  }
}

}  // namespace
}  // namespace deepwood::test

#include "src/query/bounds.h"

#include <gtest/gtest.h>

#include <random>

#include "src/engine/head_limits.h"
#include "tests/support/packed_model.h"
#include "tests/support/recipes.h"
#include "tests/support/sandbox.h"

namespace deepwood::test {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();

std::vector<NamedRecipe> bounded_recipes() {
  std::vector<NamedRecipe> all = recipes();
  std::erase_if(all, [](const NamedRecipe& named) { return named.recipe.leaves > 10000; });
  return all;
}

class Bounded : public ::testing::TestWithParam<NamedRecipe> {
 protected:
  static constexpr size_t kRows = 70;

  Bounded() {
    PackOptions options;
    options.block_size = 512;
    options.layout = GetParam().recipe.seed % 4 < 2 ? Layout::kTrex : Layout::kBlockset;
    pack(random_, path_, options);
  }

  Model open(size_t memory, size_t threads) const {
    return {std::make_shared<Context>(ContextOptions{memory, threads, IoMode::kBuffered}), path_};
  }

  std::vector<double> limits(const Model& model, const std::vector<Range>& ranges) const {
    const Bounds bounds(model, ranges, Output::kMargin);
    std::vector<double> answers(kRows * bounds.width());
    Request request;
    request.answers = answers.data();
    bounds.run(view(rows_, columns_), request);
    return answers;
  }

  const RandomModel random_{GetParam().recipe};
  const size_t columns_ = random_.columns();
  const std::vector<double> rows_ = random_.make_rows(kRows);
  const Folder folder_;
  const std::string path_ = folder_ / "m.wood";
};

TEST_P(Bounded, APointsLimitsAreItsPrediction) {
  std::vector<Range> ranges;
  for (uint32_t column = 0; column < columns_; column += 2) {
    ranges.push_back({column, false, {&rows_[column], columns_}, {&rows_[column], columns_}});
  }
  const std::vector<double> margins = random_.margins(rows_);
  const std::vector<double> found = limits(open(0, 1), ranges);
  for (size_t i = 0; i < margins.size(); ++i) {
    if (!std::isfinite(margins[i])) continue;  // a linear leaf of an infinite value
    ASSERT_EQ(found[2 * i], margins[i]) << i;
    ASSERT_EQ(found[2 * i + 1], margins[i]) << i;
  }
}

TEST_P(Bounded, SampledPointsObeyTheLimits) {
  // Each cell is its own value, or unknown, or anything between that and another.
  std::mt19937 dice(GetParam().recipe.seed);
  std::vector<double> low = rows_;
  std::vector<double> high = rows_;
  const std::vector<double> others = random_.make_rows(kRows, 2);
  for (size_t i = 0; i < rows_.size(); ++i) {
    const unsigned kind = dice() % 6;
    if (kind == 0) low[i] = -(high[i] = kInf);
    if (kind > 2 || kind == 0 || std::isnan(rows_[i]) || std::isnan(others[i])) continue;
    std::tie(low[i], high[i]) = std::minmax(rows_[i], others[i]);
  }
  std::vector<Range> ranges;
  for (uint32_t column = 1; column < columns_; ++column) {
    ranges.push_back({column, false, {&low[column], columns_}, {&high[column], columns_}});
  }
  const std::vector<double> found = limits(open(0, 2), ranges);
  const Model roomy = open(0, 1);
  // Ranges hold two more feature programs, and schemas and boxes that grow with the slots.
  const size_t tight = roomy.summary().least_memory + 2 * roomy.features().memory_size() +
                       768 * roomy.schema().slots.size() + (150 << 10);
  const Model small = open(tight, 2);
  EXPECT_TRUE(same_bits(limits(small, ranges), found));
  EXPECT_LE(small.stats().peak_memory, tight);

  for (uint64_t seed = 1; seed <= 8; ++seed) {
    std::vector<double> points = random_.make_rows(kRows, seed);
    for (size_t i = 0; i < points.size(); ++i) {
      const bool unknown = low[i] == -kInf && high[i] == kInf;
      if (i % columns_ == 0 || std::isnan(low[i]) || (std::isnan(points[i]) && !unknown)) {
        points[i] = rows_[i];
      } else if (!unknown) {
        points[i] = std::clamp(points[i], low[i], high[i]);
      }
    }
    const std::vector<double> margins = random_.margins(points);
    for (size_t i = 0; i < margins.size(); ++i) {
      if (std::isnan(margins[i])) continue;
      ASSERT_LE(found[2 * i], margins[i]) << i;
      ASSERT_GE(found[2 * i + 1], margins[i]) << i;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Recipes, Bounded, ::testing::ValuesIn(bounded_recipes()),
                         [](const auto& info) { return info.param.name; });

TEST(HeadLimits, HoldForEveryStep) {
  constexpr size_t kWidth = 4;
  std::mt19937 dice(1);
  const auto real = [&] { return static_cast<double>(dice()) * 0x1p-31 - 1; };
  for (int trial = 0; trial < 20000; ++trial) {
    Step step{static_cast<Op>(trial % static_cast<int>(Op::kCount)), {}};
    if (step.op <= Op::kDivide || step.op == Op::kAtMost) step.arguments = {real() * 3};
    if (step.op == Op::kNormalize) step.arguments = {0.25};
    if (step.op == Op::kCopy || step.op == Op::kAddColumn) step.arguments = {2, 3, 3, 2};
    if (step.op == Op::kInterpolate || step.op == Op::kBlend)
      step.arguments = {-1, -0.2, 0.3, 9, real(), real(), real(), real()};
    const bool positive = step.op == Op::kLog || step.op == Op::kLogit || step.op == Op::kNormalize;
    ASSERT_TRUE(has_limits({&step, 1}));
    const auto arithmetic = static_cast<Precision>(dice() % 2);
    const double scale = step.op == Op::kLogit ? 0.45 : std::pow(30, dice() % 4);
    const double breadth = std::pow(1e-4, dice() % 5);
    std::array<double, kWidth> low, point, high;
    for (size_t j = 0; j < kWidth; ++j) {
      point[j] = (real() + (positive ? 1.1 : 0)) * scale;
      low[j] = point[j] - (dice() % 2) * breadth * scale;
      high[j] = point[j] + (dice() % 2) * breadth * scale;
    }
    std::array<double, 2 * kWidth> scratch;
    limit_steps({&step, 1}, arithmetic, low.data(), high.data(), kWidth, scratch.data());
    run_steps({&step, 1}, arithmetic, point.data(), 1, kWidth, kWidth);
    for (size_t j = 0; j < width_after({&step, 1}, kWidth); ++j) {
      ASSERT_LE(low[j], point[j]) << trial;
      ASSERT_GE(high[j], point[j]) << trial;
      if (scale == 1 && breadth < 1e-6 && std::abs(point[j]) < 100) {
        ASSERT_LE(high[j] - low[j], 1e-4) << trial;
      }
    }
  }
}

}  // namespace
}  // namespace deepwood::test

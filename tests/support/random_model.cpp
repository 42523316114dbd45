#include "tests/support/random_model.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <random>

#include "index/key.h"

namespace deepwood::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr std::array<uint32_t, 4> kFarCategories = {300, 1000, 70000, (1 << 24) - 1};

// Not the standard distributions, whose numbers differ from one library to the next.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}
  uint32_t below(size_t end) { return engine_() % end; }
  double real() { return static_cast<double>(engine_() >> 11) * 0x1p-52 - 1; }
  template <class Values>
  auto pick(const Values& values) {
    return values[below(values.size())];
  }

 private:
  std::mt19937_64 engine_;
};

class TreeMaker {
 public:
  TreeMaker(const ModelRecipe& recipe, const std::vector<std::vector<double>>& thresholds,
            Builder& builder)
      : recipe_(recipe), thresholds_(thresholds), builder_(builder), dice_(recipe.seed + 1) {}

  const SourceTree& make(uint32_t forest) {
    tree_ = {};
    tree_.forest = forest;
    tree_.leaf_kind = dice_.below(5) == 0 ? LeafKind::kScalar : recipe_.leaf_kind;
    tree_.width = tree_.leaf_kind == LeafKind::kVector ? recipe_.outputs : 1;
    tree_.output = dice_.below(recipe_.outputs - tree_.width + 1);
    tree_.weight = dice_.below(3) == 0 ? 0.5 + dice_.real() / 4 : 1;
    tree_.nodes.resize(1);
    const bool mixed = recipe_.shape == TreeShape::kMixed;
    grow(mixed ? static_cast<TreeShape>(dice_.below(4)) : recipe_.shape,
         mixed ? 1 + dice_.below(recipe_.leaves) : recipe_.leaves);
    for (uint32_t id = 0; id < tree_.nodes.size(); ++id) {
      if (tree_.nodes[id].left < 0) fill_leaf(tree_.nodes[id], id);
    }
    return tree_;
  }

 private:
  void grow(TreeShape shape, uint32_t leaves) {
    const bool by_level = shape == TreeShape::kComplete || shape == TreeShape::kSymmetric;
    std::vector<int32_t> open = {0};
    SourceNode split;
    for (uint32_t made = 0; made + 1 < (by_level ? std::bit_floor(leaves) : leaves); ++made) {
      if (shape != TreeShape::kSymmetric || std::has_single_bit(made + 1)) split = make_split();
      size_t chosen = shape == TreeShape::kChain ? open.size() - 1 : dice_.below(open.size());
      if (by_level) chosen = std::ranges::min_element(open) - open.begin();
      split.left = static_cast<int32_t>(tree_.nodes.size());
      split.right = split.left + 1;
      tree_.nodes[open[chosen]] = split;
      tree_.nodes.resize(tree_.nodes.size() + 2);
      open[chosen] = split.left;
      open.push_back(split.right);
    }
  }

  SourceNode make_split() {
    const uint32_t column = dice_.below(recipe_.numeric_columns + recipe_.categorical_columns);
    const bool numeric = column < recipe_.numeric_columns;
    Slot slot;
    slot.source = slot.feature = column;
    slot.kind = numeric ? SlotKind::kNumber : SlotKind::kCategory;
    SourceNode node;
    node.slot = builder_.slot(slot);
    node.missing_left = dice_.below(2) == 0;
    node.test = static_cast<Test>((numeric ? 0 : 2) + dice_.below(2));
    if (numeric) {
      node.value = dice_.pick(thresholds_[column]);
      return node;
    }
    node.begin = tree_.categories.size();
    node.count =
        dice_.below(recipe_.categories * 3 / 5 + (column % 3 == 0 ? recipe_.categories : 0));
    for (uint32_t i = 0; i < node.count; ++i) {
      const bool far = column % 2 == 0 && dice_.below(20) == 0;
      tree_.categories.push_back(far ? dice_.pick(kFarCategories)
                                     : dice_.below(recipe_.categories));
    }
    return node;
  }

  double leaf_value() {
    if (recipe_.distinct_leaves == 0) return dice_.real();
    return dice_.below(recipe_.distinct_leaves) / 3.0;
  }

  void fill_leaf(SourceNode& node, uint32_t id) {
    node.id = id;
    node.cover = tree_.weight == 1 ? 1 + dice_.below(300) : 1.5 + dice_.real();
    node.value = leaf_value();
    node.begin = tree_.values.size();
    if (tree_.leaf_kind == LeafKind::kScalar) return;
    if (recipe_.like_lightgbm) {
      for (uint32_t column = 0; column <= recipe_.numeric_columns; ++column) {
        if (column > 0 && dice_.below(2) == 0) continue;
        tree_.values.push_back(leaf_value());
        tree_.columns.push_back(column == 0 ? 0 : column - 1);
      }
      node.count = tree_.values.size() - node.begin;
      return;
    }
    node.count = tree_.leaf_kind == LeafKind::kVector ? tree_.width : 1 + dice_.below(3);
    for (uint32_t i = 0; i < node.count; ++i) {
      tree_.values.push_back(dice_.below(2) == 0 ? 0 : leaf_value());
      tree_.columns.push_back(dice_.below(recipe_.numeric_columns));
    }
  }

  const ModelRecipe& recipe_;
  const std::vector<std::vector<double>>& thresholds_;
  Builder& builder_;
  Dice dice_;
  SourceTree tree_;
};

}  // namespace

RandomModel::RandomModel(ModelRecipe recipe) : recipe_(std::move(recipe)) {
  Dice dice(recipe_.seed);
  constexpr std::array<double, 8> kOdd = {0.0,   -0.0, kInfinity, -kInfinity,
                                          1e-45, 1e38, -1e300,    1e-35};
  for (uint32_t column = 0; column < recipe_.numeric_columns; ++column) {
    std::vector<double>& values = thresholds_.emplace_back();
    for (uint32_t i = 0; i < recipe_.thresholds; ++i) {
      const std::array<double, 3> kinds = {dice.real(), dice.below(500) + 0.5,
                                           std::exp(12 * dice.real())};
      values.push_back(dice.below(30) == 0 ? dice.pick(kOdd) : kinds[column % 3]);
    }
  }
  Budget budget(size_t{1} << 32);
  Builder builder(plain_, budget);
  build(builder);
  builder.finish();
}

void RandomModel::build(Builder& builder) const {
  builder.begin_model(recipe_.keys);
  TreeMaker maker(recipe_, thresholds_, builder);
  Schema schema;
  schema.columns.resize(columns());
  for (uint32_t forest = 0; forest < recipe_.forests.size(); ++forest) {
    for (uint32_t t = 0; t < recipe_.trees; ++t) builder.add_tree(maker.make(forest));
    schema.forests.push_back({recipe_.forests[forest], std::vector(recipe_.outputs, 0.3 + forest)});
  }
  builder.end_model(schema);
}

std::vector<double> RandomModel::make_rows(size_t count, uint64_t seed) const {
  constexpr std::array<double, 12> kOdd = {kNan, kNan, kNan, kInfinity, -kInfinity, -0.0,
                                           -0.5, -1,   0.9,  0x1p24,    0x1p32,     1e-46};
  Dice dice(seed);
  std::vector<double> rows;
  for (size_t i = 0; i < count * columns(); ++i) {
    const size_t column = i % columns();
    if (dice.below(12) == 0) {
      rows.push_back(dice.pick(kOdd));
    } else if (column >= recipe_.numeric_columns) {
      rows.push_back(dice.below(10) == 0 ? dice.pick(kFarCategories)
                                         : dice.below(recipe_.categories + 5));
    } else if (recipe_.rows_between && dice.below(40) != 0) {
      rows.push_back(1.001 * dice.pick(thresholds_[column]));
    } else {
      const double on = dice.pick(thresholds_[column]);
      const double side = dice.below(2) == 0 ? kInfinity : -kInfinity;
      const auto single = static_cast<float>(on);
      rows.push_back(dice.pick(std::array<double, 4>{
          on, std::nextafter(on, side), single, std::nextafter(single, static_cast<float>(side))}));
    }
    if (recipe_.like_lightgbm && i < 600 * columns() && std::abs(rows.back()) > 1e30)
      rows.back() = 1;
  }
  return rows;
}

KeyedRow RandomModel::key(const double* row) const {
  const bool floats = recipe_.keys == Precision::kFloat32;
  KeyedRow keyed;
  for (const Slot& slot : plain_.schema.slots) {
    const double value = floats ? static_cast<float>(row[slot.source]) : row[slot.source];
    if (std::isnan(value)) {
      keyed.keys.push_back(kMissingKey<int64_t>);
    } else if (slot.kind == SlotKind::kCategory) {
      keyed.keys.push_back(value >= 0 && value < 0x1p24 ? static_cast<int64_t>(value) : kOtherKey);
    } else {
      keyed.keys.push_back(floats ? to_key(static_cast<float>(value)) : to_key(value));
    }
  }
  for (const uint32_t column : plain_.schema.raw_columns) keyed.raw.push_back(row[column]);
  return keyed;
}

std::vector<double> RandomModel::margins(const std::vector<double>& rows) const {
  std::vector<double> all;
  for (size_t at = 0; at < rows.size(); at += columns()) {
    std::ranges::copy(plain_.sums(key(&rows[at])), std::back_inserter(all));
  }
  return all;
}

}  // namespace deepwood::test

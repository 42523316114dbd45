#include "src/query/shap_program.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <utility>

#include "accel/kernel.h"
#include "accel/leaves.h"
#include "io/base/error.h"
#include "layout/format/category_set.h"
#include "layout/read/tree_reader.h"

namespace deepwood {
namespace {

constexpr size_t kProgramBytes = size_t{128} << 10;

// Gauss-Legendre's rule of `count` points on [0, 1], in even groups, by Newton's method.
std::vector<ShapPass> quadrature(size_t count) {
  std::vector<ShapPass> groups((count + kShapPoints - 1) / kShapPoints);
  for (ShapPass& group : groups) std::ranges::fill(group.points, 0.5);
  const auto n = static_cast<double>(count);
  for (size_t i = 0; i < count; ++i) {
    double x = std::cos(std::numbers::pi * (static_cast<double>(i) + 0.75) / (n + 0.5));
    double derivative = 0;
    for (int round = 0; round < 6; ++round) {
      double value = x;
      double lower = 1;
      for (size_t degree = 2; degree <= count; ++degree) {
        const auto k = static_cast<double>(degree);
        lower = std::exchange(value, ((2 * k - 1) * x * value - (k - 1) * lower) / k);
      }
      derivative = n * (x * value - lower) / (x * x - 1);
      x -= value / derivative;
    }
    ShapPass& group = groups[i % groups.size()];
    group.points[group.count] = (1 - x) / 2;
    group.weights[group.count++] = 1 / ((1 - x * x) * derivative * derivative);
  }
  return groups;
}

// A tree that feeds several sums becomes a tree for each, without the subtrees that add nothing to
// it. In a classifier's deep trees, that leaves little.
class ShapCompiler {
 public:
  struct Gain {
    uint32_t sum;  // among the tree's
    uint32_t leaf;
    double value;
  };
  // What the splits above know of a player.
  struct Known {
    double cover = 1;
    uint32_t earlier = kNoEarlierSplit;
  };
  struct Level {
    uint32_t node;
    uint32_t split;  // in the program
    std::span<const Gain> gains;
    double reach;  // the share of the tree's cover
    Known before;
    uint32_t next_side;
  };

  ShapCompiler(const WoodFile& file, const Players& players,
               const std::function<void(const ShapProgram&)>& take)
      : schema_(file.schema()),
        players_(players),
        take_(take),
        destinations_(schema_),
        most_levels_(greatest_depth(file)),
        expected_(schema_.sum_count()),
        known_(players.count) {}

  void add(const Tree& tree) {
    tree_ = &tree;
    ranges_ = {};
    ranges_ = leaf_ranges(tree);
    sum_covers();
    list_gains();
    const uint32_t first_sum = destinations_.of(tree.role).sum;
    for (std::span<const Gain> rest = gains_; !rest.empty();) {
      const auto end = std::ranges::upper_bound(rest, rest[0].sum, {}, &Gain::sum);
      add_sum({rest.begin(), end}, first_sum + rest[0].sum);
      rest = {end, rest.end()};
      if (program_.size() >= kProgramBytes) flush();
    }
    ++trees_;
  }

  std::vector<double> finish() {
    flush();
    return std::move(expected_);
  }

 private:
  void flush() {
    if (!program_.passes.empty()) take_(program_);
    program_.passes.clear();
    program_.splits.clear();
    program_.sets.clear();
  }

  void sum_covers() {
    const std::vector<Node>& nodes = tree_->nodes;
    covers_.resize(nodes.size());
    for (size_t i = nodes.size(); i-- > 0;) {
      covers_[i] = nodes[i].is_leaf() ? tree_->covers[nodes[i].leaf()]
                                      : covers_[nodes[i].left] + covers_[nodes[i].left + 1];
    }
    if (nodes.size() > 1 && !(covers_[0] > 0)) {
      fail(ErrorKind::kUnsupported,
           "SHAP needs the training rows that reached each leaf, and the source of tree {} did not "
           "record them; pack the framework's own model, not a conversion",
           trees_);
    }
  }

  void list_gains() {
    const Precision precision = schema_.forests[tree_->role.forest].sum;
    const auto list = [&](uint32_t sum, uint32_t leaf, double value) {
      if (value != 0) gains_.push_back({sum, leaf, weighted(value, tree_->role.weight, precision)});
    };
    gains_.clear();
    gains_.reserve(tree_->values.size() + tree_->terms.size());
    for (uint32_t leaf = 0; leaf < tree_->values.size(); ++leaf) list(0, leaf, tree_->values[leaf]);
    if (tree_->role.leaf_kind == LeafKind::kScalar) return;
    for (uint32_t leaf = 0; leaf < tree_->leaf_count(); ++leaf) {
      for (const Term& term : tree_->terms_of(leaf)) list(term.index, leaf, term.value);
    }
    std::ranges::sort(gains_, {}, [](Gain gain) { return uint64_t{gain.sum} << 32 | gain.leaf; });
  }

  void add_sum(std::span<const Gain> gains, uint32_t sum) {
    if (tree_->nodes.size() == 1) {
      expected_[sum] += gains[0].value;
      return;
    }
    const auto first_split = static_cast<uint32_t>(program_.splits.size());
    program_.splits.reserve(kProgramBytes / sizeof(ShapSplit) + tree_->leaf_count());
    most_players_ = 0;
    enter(0, gains, 1);
    while (!path_.empty()) {
      if (path_.back().next_side < 2) {
        take_side(path_.back(), expected_[sum]);
        continue;
      }
      known_of(path_.back().node) = path_.back().before;
      if (path_.back().before.earlier == kNoEarlierSplit) --players_on_path_;
      path_.pop_back();
    }
    if (const size_t points = (most_players_ + 1) / 2; points != rule_points_) {
      rule_ = quadrature(rule_points_ = points);
    }
    for (ShapPass pass : rule_) {
      pass.first_split = first_split;
      pass.sum = sum;
      program_.passes.push_back(pass);
    }
  }

  Known& known_of(uint32_t node) { return known_[players_.of(*tree_, tree_->nodes[node])]; }

  void enter(uint32_t at, std::span<const Gain> gains, double reach) {
    if (path_.size() >= most_levels_) fail(ErrorKind::kDamaged, "a tree is deeper than it says");
    const Node& node = tree_->nodes[at];
    const Known known = known_of(at);
    if (known.earlier == kNoEarlierSplit)
      most_players_ = std::max(most_players_, ++players_on_path_);
    int64_t threshold = node.threshold;
    if (node.is_set()) {
      threshold = std::ssize(program_.sets);
      append_set(tree_->set(node), program_.sets);
    }
    // No training row came here, if there is no cover; neither side is then likelier.
    const double fraction = covers_[at] > 0 ? covers_[node.left] / covers_[at] : 0.5;
    path_.push_back({at, static_cast<uint32_t>(program_.splits.size()), gains, reach, known, 0});
    program_.splits.push_back({threshold,
                               node.test,
                               players_.share_of[node.slot()],
                               known.earlier,
                               0,
                               known.cover,
                               fraction,
                               {0, 0}});
  }

  void take_side(Level& level, double& expected) {
    const uint32_t side = level.next_side++;
    const auto middle =
        std::ranges::lower_bound(level.gains, ranges_[level.node].middle, {}, &Gain::leaf);
    const std::span<const Gain> gains =
        side == 0 ? std::span(level.gains.begin(), middle) : std::span(middle, level.gains.end());
    if (gains.empty()) return;
    ShapSplit& split = program_.splits[level.split];
    const double fraction = side == 0 ? split.left_fraction : 1 - split.left_fraction;
    const uint32_t child = tree_->nodes[level.node].left + side;
    if (tree_->nodes[child].is_leaf()) {
      split.values[side] = gains[0].value;
      expected += level.reach * fraction * gains[0].value;
      return;
    }
    split.inner |= 1U << side;
    known_of(level.node) = {level.before.cover * fraction,
                            static_cast<uint32_t>(2 * (path_.size() - 1) + side)};
    enter(child, gains, level.reach * fraction);
  }

  const Schema& schema_;
  const Players& players_;
  const std::function<void(const ShapProgram&)>& take_;
  Destinations destinations_;
  size_t most_levels_;
  size_t trees_ = 0;
  std::vector<double> expected_;
  ShapProgram program_;
  std::vector<ShapPass> rule_;
  size_t rule_points_ = 0;

  const Tree* tree_ = nullptr;
  std::vector<LeafRange> ranges_;  // these two by node
  std::vector<double> covers_;
  std::vector<Gain> gains_;   // by sum, then leaf
  std::vector<Known> known_;  // by player
  std::vector<Level> path_;
  size_t players_on_path_ = 0;
  size_t most_players_ = 0;
};

}  // namespace

Players::Players(const Schema& schema) {
  std::map<std::vector<uint32_t>, uint32_t> shares;
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> players;
  for (const Slot& slot : schema.slots) {
    std::vector<uint32_t> read = {slot.source};
    uint32_t feature = slot.feature;
    if (slot.kind == SlotKind::kCounter) {
      read.clear();
      for (const CounterPart& part : schema.counters[slot.source].parts)
        read.push_back(part.column);
      std::ranges::sort(read);
      read.erase(std::unique(read.begin(), read.end()), read.end());
      feature = read.empty() ? 0 : read[0];
    }
    const auto [share, is_new] = shares.try_emplace(read, shares.size());
    if (is_new) columns.push_back(read);
    share_of.push_back(share->second);
    std::vector<uint32_t>& own = by_slot.emplace_back(1, feature);
    own.insert(own.end(), slot.hot_features.begin(), slot.hot_features.end());
    for (uint32_t& player : own)
      player = players.try_emplace({share_of.back(), player}, players.size()).first->second;
  }
  count = players.size();
}

uint32_t Players::of(const Tree& tree, const Node& node) const {
  const std::vector<uint32_t>& own = by_slot[node.slot()];
  if (own.size() == 1 || !node.is_set() || tree.set(node).empty()) return own[0];
  const size_t code = tree.set(node)[0];
  return own[code + 1 < own.size() ? code + 1 : 0];
}

size_t greatest_depth(const WoodFile& file) {
  size_t depth = 0;
  for (const TreeEntry& tree : file.tables().trees) {
    depth = std::max<size_t>(depth, std::min(tree.depth, tree.splits));
  }
  return depth;
}

size_t memory_to_compile_shap(const WoodFile& file) {
  constexpr size_t kPerSplit = sizeof(ShapSplit) + 2 * (sizeof(LeafRange) + sizeof(double));
  size_t most = 0;
  for (const TreeEntry& tree : file.tables().trees) {
    const size_t leaves = size_t{tree.splits} + 1;
    const size_t sets = tree.set_codes > 0 ? 2 * tree.bytes : 0;
    most = std::max(most, leaves * kPerSplit + sets +
                              std::max<size_t>(leaves, tree.terms) * sizeof(ShapCompiler::Gain));
  }
  return memory_to_read_trees(file, Notes::kRead) + most + 3 * kProgramBytes +
         greatest_depth(file) * 4 * sizeof(ShapCompiler::Level) +
         file.schema().slots.size() * sizeof(ShapCompiler::Known);
}

std::vector<double> compile_shap(const WoodFile& file, const Players& players,
                                 const std::function<void(const ShapProgram&)>& take) {
  ShapCompiler compiler(file, players, take);
  read_trees(file, Notes::kRead, [&](const Tree& tree) { compiler.add(tree); });
  return compiler.finish();
}

}  // namespace deepwood

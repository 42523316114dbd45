#include "src/import/onnx/tree_converter.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace deepwood {
namespace {

constexpr uint64_t kMaxGrowth = 16;

bool is_exact(OnnxMode mode) { return mode >= OnnxMode::kEq && mode <= OnnxMode::kMember; }

// A test for equality, with "not equal" turned round.
struct Match {
  explicit Match(const OnnxTreeNode& node)
      : hit(node.mode == OnnxMode::kNeq ? node.if_false : node.if_true),
        miss(node.mode == OnnxMode::kNeq ? node.if_true : node.if_false),
        missing_hits(node.missing_is_true != (node.mode == OnnxMode::kNeq)) {}

  uint32_t hit;
  uint32_t miss;
  bool missing_hits;
};

}  // namespace

OnnxTreeConverter::OnnxTreeConverter(ModelSink& builder, Precision keys)
    : builder_(builder),
      keys_(keys),
      tree_(builder.budget()),
      visits_(builder.budget(), "the tree being imported") {}

void OnnxTreeConverter::Members::sort() {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  sorted = values.size();
}

void OnnxTreeConverter::note_member(uint32_t feature, double value) {
  if (std::isnan(value)) return;  // equal to nothing
  Members& members = members_[feature];
  std::vector<double>& values = members.values;
  if (std::ranges::binary_search(std::span(values).first(members.sorted), value)) return;
  // The vector's slack, the slot's copy and the schema's, and for a first value the map's node.
  member_bytes_ += 4 * sizeof value + (values.empty() ? 2 * sizeof members : 0);
  builder_.budget().grow(member_memory_, member_bytes_, "the model's categories");
  values.push_back(value);
  if (values.size() > 2 * members.sorted) members.sort();
}

void OnnxTreeConverter::spend(size_t steps) {
  if (steps > allowance_) {
    fail(ErrorKind::kBadModel,
         "its nodes form a cycle, or are shared so much that it would grow over {} times",
         kMaxGrowth);
  }
  allowance_ -= steps;
}

void OnnxTreeConverter::add(const OnnxTrees& trees, std::span<const uint32_t> roots) {
  allowance_ += kMaxGrowth * (trees.nodes.size() + trees.weights.size() + trees.members.size());
  for (const uint32_t root : roots) {
    within(fmt::format("tree {}", tree_count_++), [&] { convert(trees, root); });
    builder_.add_tree(tree_.tree());
  }
}

// A node that several parents share is copied for each.
void OnnxTreeConverter::convert(const OnnxTrees& trees, uint32_t root) {
  tree_.start(0, 1);
  tree_.add_nodes(1);
  visits_.clear();
  visits_.push_back({root, 0});
  for (size_t index = 0; index < visits_.size(); ++index) {
    if (visits_[index].depth >= trees.nodes.size()) {
      fail(ErrorKind::kBadModel, "its nodes form a cycle");
    }
    spend(1);
    if (trees.nodes[visits_[index].from].mode != OnnxMode::kLeaf) convert_split(trees, index);
  }
  convert_leaves(trees);
}

void OnnxTreeConverter::convert_split(const OnnxTrees& trees, size_t index) {
  const Visit visit = visits_[index];
  const OnnxTreeNode& from = trees.nodes[visit.from];
  feature_count_ = std::max<size_t>(feature_count_, from.feature + 1);
  SourceNode split;
  std::pair children(from.if_true, from.if_false);
  if (is_exact(from.mode)) {
    children = convert_set(trees, visit.from, split);
  } else {
    const auto [slot, added] = number_slots_.try_emplace(from.feature);
    if (added)
      slot->second = builder_.slot({from.feature, from.feature, SlotKind::kNumber, keys_, {}});
    split.slot = slot->second;
    split.value = from.value;
    const bool strict = from.mode == OnnxMode::kLt || from.mode == OnnxMode::kGte;
    split.test = strict ? Test::kLess : Test::kLessOrEqual;
    const bool true_goes_right = from.mode == OnnxMode::kGte || from.mode == OnnxMode::kGt;
    split.missing_left = from.missing_is_true != true_goes_right;
    if (true_goes_right) std::swap(children.first, children.second);
  }
  split.left = tree_.add_nodes(2);
  split.right = split.left + 1;
  tree_.node(index) = split;
  visits_.push_back({children.first, visit.depth + 1});
  visits_.push_back({children.second, visit.depth + 1});
}

// Converters write a set as a chain of tests whose matches share one child. It becomes one split.
std::pair<uint32_t, uint32_t> OnnxTreeConverter::convert_set(const OnnxTrees& trees, uint32_t from,
                                                             SourceNode& split) {
  const uint32_t feature = trees.nodes[from].feature;
  const uint32_t hit = Match(trees.nodes[from]).hit;
  Members& members = members_[feature];
  if (!members.slot) {
    members.sort();
    members.slot = builder_.slot({feature, feature, SlotKind::kMember, keys_, members.values});
  }
  split.slot = *members.slot;
  split.test = Test::kInSet;
  const size_t first = tree_.tree().categories.size();
  for (;;) {
    const OnnxTreeNode& link = trees.nodes[from];
    const Match match(link);
    if (!is_exact(link.mode) || link.feature != feature || match.hit != hit) break;
    const std::span<const double> values =
        link.mode == OnnxMode::kMember ? std::span(trees.members).subspan(link.begin, link.count)
                                       : std::span(&link.value, 1);
    spend(1 + values.size());
    for (const double value : values) {
      if (std::isnan(value)) continue;
      tree_.add_categories(split, 1)[0] =
          std::ranges::lower_bound(members.values, value) - members.values.begin();
    }
    split.missing_left = split.missing_left || match.missing_hits;
    from = match.miss;
  }
  split.begin = first;
  split.count = tree_.tree().categories.size() - first;
  return {hit, from};
}

void OnnxTreeConverter::convert_leaves(const OnnxTrees& trees) {
  const auto weights_of = [&](const Visit& visit) {
    const OnnxTreeNode& node = trees.nodes[visit.from];
    return node.mode == OnnxMode::kLeaf ? std::span(trees.weights).subspan(node.begin, node.count)
                                        : std::span<const OnnxWeight>();
  };
  uint32_t least = std::numeric_limits<uint32_t>::max();
  uint32_t most = 0;
  for (const Visit& visit : visits_) {
    spend(weights_of(visit).size());
    for (const OnnxWeight& weight : weights_of(visit)) {
      least = std::min(least, weight.target);
      most = std::max(most, weight.target);
    }
  }
  least = std::min(least, most);
  tree_.set_outputs(least, most - least + 1);

  for (size_t index = 0; index < visits_.size(); ++index) {
    const OnnxTreeNode& from = trees.nodes[visits_[index].from];
    if (from.mode != OnnxMode::kLeaf) continue;
    SourceNode& leaf = tree_.node(index);
    leaf.id = from.id;
    leaf.cover = from.value;
    const std::span<double> sums = tree_.add_values(leaf);
    for (const OnnxWeight& weight : weights_of(visits_[index])) {
      sums[weight.target - least] += weight.value;
    }
  }
}

}  // namespace deepwood

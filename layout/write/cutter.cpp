#include "layout/write/cutter.h"

#include <algorithm>
#include <bit>
#include <tuple>

#include "layout/write/dictionary.h"

namespace deepwood {
namespace {

// A subtree with this many times its share of the visits stays with its parent, and saves a read.
// Together such subtrees cannot be more than that fraction of the tree.
constexpr double kHotness = 64;

class Cutter {
 public:
  Cutter(const Tree& tree, std::span<const uint16_t> places, std::span<const double> visits,
         Precision keys, CellLimits limits)
      : tree_(tree), places_(places), visits_(visits), keys_(keys), limits_(limits) {}

  // Bottom up, without recursion: a tree can be a chain of a million splits.
  std::vector<CellPlan> run() {
    std::vector<CellPlan> open;
    uint32_t at = 0;
    while (true) {
      for (; !tree_.nodes[at].is_leaf(); at = tree_.nodes[at].left) path_.push_back(at);
      CellPlan done = leaf(at);
      for (; !path_.empty() && done.root != tree_.nodes[path_.back()].left; path_.pop_back()) {
        done = split(path_.back(), open.back(), done);
        open.pop_back();
      }
      if (path_.empty()) {
        cells_.push_back(done);
        return std::move(cells_);
      }
      open.push_back(done);
      at = done.root + 1;
    }
  }

 private:
  CellPlan leaf(uint32_t node) const {
    const uint32_t leaf = tree_.nodes[node].leaf();
    CellPlan plan{node, 0, visits_[leaf], {}};
    const bool scalar = tree_.role.leaf_kind == LeafKind::kScalar;
    if (places_[leaf] != Dictionary::kAbsent) {
      plan.contents.dictionary_end = places_[leaf] + 1;
    } else {
      plan.contents.leaves = 1;
      plan.contents.leaf_format = format_of(tree_, leaf);
      plan.contents.terms = scalar ? 0 : tree_.terms_of(leaf).size();
    }
    if (!scalar) plan.contents.leaf_format = LeafFormat::kTerms;
    return plan;
  }

  CellContents contents_of(const Node& node) const {
    CellContents own{.splits = 1, .greatest_test = node.test};
    if (node.is_set()) own.set_words = set_words(tree_.set(node));
    // A set's position is not known yet, and may need the lowest byte.
    const uint64_t key = node.is_set() ? 1 : node.threshold;
    own.key_bits = keys_ == Precision::kFloat32 ? key << 32 : key;
    if (tree_.role.leaf_kind != LeafKind::kScalar) own.leaf_format = LeafFormat::kTerms;
    return own;
  }

  bool is_worth_keeping(const CellPlan& child) const {
    const double share = (child.contents.splits + 1.0) / static_cast<double>(tree_.leaf_count());
    return child.contents.size() <= kTinyCell ||
           (child.level == 0 && child.visits > kHotness * share);
  }

  CellPlan split(uint32_t node, const CellPlan& left, const CellPlan& right) {
    const CellContents own = contents_of(tree_.nodes[node]);
    CellPlan plan{node, std::max(left.level, right.level), left.visits + right.visits, own};
    // First try to extend the highest child's cell. Failing that, start a level above both, and
    // failing that, keep nothing of them.
    for (int attempt = 0;; ++attempt) {
      const auto keeps = [&](const CellPlan& child) {
        return attempt < 2 && (child.level == plan.level || is_worth_keeping(child));
      };
      const bool keep_left = keeps(left);
      const bool keep_right = keeps(right);
      plan.contents = own;
      plan.contents += keep_left ? left.contents : CellContents{.exits = 1};
      plan.contents += keep_right ? right.contents : CellContents{.exits = 1};
      const size_t limit = plan.level == 0 ? limits_.lowest : limits_.canopy;
      // A split that is too large alone gains nothing by giving up a tiny child.
      const bool is_least = attempt == 1 && own.size() > limit;
      if (attempt == 2 ||
          (plan.contents.splits <= kMaxCellSplits && (plan.contents.size() <= limit || is_least))) {
        if (!keep_left) cells_.push_back(left);
        if (!keep_right) cells_.push_back(right);
        return plan;
      }
      if (attempt == 0) ++plan.level;
    }
  }

  const Tree& tree_;
  std::span<const uint16_t> places_;
  std::span<const double> visits_;
  Precision keys_;
  CellLimits limits_;
  std::vector<uint32_t> path_;
  std::vector<CellPlan> cells_;
};

}  // namespace

CellContents& CellContents::operator+=(const CellContents& other) {
  splits += other.splits;
  exits += other.exits;
  leaves += other.leaves;
  dictionary_end = std::max(dictionary_end, other.dictionary_end);
  greatest_test = std::max(greatest_test, other.greatest_test);
  leaf_format = std::max(leaf_format, other.leaf_format);
  key_bits |= other.key_bits;
  terms += other.terms;
  set_words += other.set_words;
  return *this;
}

CellHeader CellContents::header() const {
  CellHeader header;
  header.splits = splits;
  header.exits = exits;
  header.leaves = leaves;
  header.test_bytes = (std::bit_width(greatest_test | 1) + 7) / 8;
  header.key_bytes = 8 - std::countr_zero(key_bits | uint64_t{1} << 63) / 8;
  if (exits + dictionary_end > 0)
    header.target_bytes = exits + leaves + dictionary_end > 256 ? 2 : 1;
  header.leaf_format = leaf_format;
  header.set_words = set_words;
  return header;
}

size_t CellContents::size() const {
  return header().fixed_size() + LeafTable::size(leaf_format, leaves, terms);
}

std::vector<CellPlan> cut_into_cells(const Tree& tree, std::span<const uint16_t> places,
                                     std::span<const double> visits, Precision keys,
                                     CellLimits limits) {
  std::vector<CellPlan> cells = Cutter(tree, places, visits, keys, limits).run();
  std::ranges::sort(cells, [](const CellPlan& a, const CellPlan& b) {
    return std::tie(a.level, b.visits, a.root) < std::tie(b.level, a.visits, b.root);
  });
  return cells;
}

}  // namespace deepwood

#include "src/import/lightgbm/tree.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "io/base/error.h"
#include "src/import/importer.h"
#include "src/import/lightgbm/text.h"
#include "src/import/number.h"

namespace deepwood::lightgbm {
namespace {

// The bits of decision_type.
constexpr uint8_t kCategorical = 1;
constexpr uint8_t kDefaultLeft = 2;
constexpr uint8_t kMissingShift = 2;
enum class Missing : uint8_t { kNone, kZero, kNan, kCount };

constexpr uint32_t kWordBits = 32;
constexpr uint32_t kMaxSetWords = (uint32_t{1} << 31) / kWordBits;

const auto& sized(const auto& list, size_t size) {
  if (list.values.size() != size) {
    fail(ErrorKind::kBadModel, "{} has {} values where {} belong", list.key, list.values.size(),
         size);
  }
  return list.values;
}

}  // namespace

template <class Visit>
void TreeReader::for_each_list(const Visit& visit) {
  [&](auto&... lists) { (visit(lists), ...); }(
      leaf_total_, features_, thresholds_, decisions_, lefts_, rights_, leaf_values_, covers_,
      set_bounds_, set_words_, linear_, constants_, term_counts_, term_features_, coefficients_);
}

template <class T>
void TreeReader::parse(std::string_view text, List<T>& list) {
  if (!list.values.empty()) fail(ErrorKind::kBadModel, "{} is given twice", list.key);
  const size_t most = std::ranges::count(text, ' ') + 1;
  resize_charged(list.values, most, file_.budget(), list.memory, "one tree of the model");
  size_t count = 0;
  for_each_word(text, ' ', [&](std::string_view word) {
    list.values[count++] = parse_number<T>(word, list.key);
  });
  list.values.resize(count);
}

void TreeReader::read_lines() {
  for_each_list([](auto& list) { list.values.clear(); });
  while (true) {
    std::optional<std::string_view> line = file_.read_line();
    if (!line || !file_.line_was_whole()) fail(ErrorKind::kBadModel, "the file is cut short");
    if (line->empty()) return;
    const std::string_view key = take_until(*line, '=');
    for_each_list([&](auto& list) {
      if (list.key == key) parse(*line, list);
    });
  }
}

// Afterwards the bounds count categories instead of words.
void TreeReader::expand_category_sets(SourceTree& tree) {
  std::vector<uint32_t>& bounds = set_bounds_.values;
  const std::vector<uint32_t>& words = set_words_.values;
  for (size_t set = 0; set + 1 < bounds.size(); ++set) {
    const uint32_t begin = bounds[set];
    const uint32_t end = bounds[set + 1];
    if (begin > end || end > words.size() || end - begin > kMaxSetWords) {
      fail(ErrorKind::kBadModel, "cat_boundaries does not fit cat_threshold");
    }
    bounds[set] = static_cast<uint32_t>(tree.categories.size());
    for (uint32_t word = begin; word < end; ++word) {
      for (uint32_t bits = words[word]; bits != 0; bits &= bits - 1) {
        draft_.add_category((word - begin) * kWordBits + std::countr_zero(bits));
      }
    }
  }
  if (!bounds.empty()) bounds.back() = static_cast<uint32_t>(tree.categories.size());
}

// The splits keep their numbers, and the leaves follow them.
void TreeReader::convert_splits(SourceTree& tree) {
  const size_t splits = leaves_ - 1;
  const auto& features = sized(features_, splits);
  const auto& thresholds = sized(thresholds_, splits);
  const auto& decisions = sized(decisions_, splits);
  const auto& lefts = sized(lefts_, splits);
  const auto& rights = sized(rights_, splits);
  const std::vector<uint32_t>& bounds = set_bounds_.values;

  for (size_t i = 0; i < splits; ++i) {
    const auto place = [&](int32_t child) {
      const size_t number = child < 0 ? ~child : child;
      if (number >= (child < 0 ? leaves_ : splits)) {
        fail(ErrorKind::kBadModel, "node {} has the child {}, which is out of range", i, child);
      }
      return static_cast<int32_t>(child < 0 ? splits + number : number);
    };
    SourceNode& node = tree.nodes[i];
    node.left = place(lefts[i]);
    node.right = place(rights[i]);

    const auto missing = static_cast<Missing>(decisions[i] >> kMissingShift);
    if (missing >= Missing::kCount) {
      fail(ErrorKind::kUnsupported, "LightGBM's decision_type {} is not supported", decisions[i]);
    }
    if ((decisions[i] & kCategorical) != 0) {
      if (!(thresholds[i] >= 0 && thresholds[i] + 2 <= static_cast<double>(bounds.size()))) {
        fail(ErrorKind::kBadModel, "node {} uses category set {}, which is out of range", i,
             thresholds[i]);
      }
      const auto set = static_cast<size_t>(thresholds[i]);
      node.slot = draft_.slot(features[i], SlotKind::kTruncatedCategory);
      node.test = Test::kInSet;
      node.begin = bounds[set];
      node.count = bounds[set + 1] - bounds[set];
    } else {
      const SlotKind kind = missing == Missing::kZero ? SlotKind::kNumberOrZero : SlotKind::kNumber;
      node.slot = draft_.slot(features[i], kind);
      node.value = thresholds[i];
      // Where training saw no missing value, NaN is compared as zero.
      node.missing_left =
          missing == Missing::kNone ? 0 <= node.value : (decisions[i] & kDefaultLeft) != 0;
    }
  }
}

void TreeReader::convert_linear_leaves(SourceTree& tree) {
  const auto& constants = sized(constants_, leaves_);
  const auto& counts = sized(term_counts_, leaves_);
  const size_t terms = std::accumulate(counts.begin(), counts.end(), size_t{0});
  const auto& features = sized(term_features_, terms);
  const auto& coefficients = sized(coefficients_, terms);

  // With no coefficient at all, as in every first tree, plain leaves give the same sums sooner.
  if (terms != 0) tree.leaf_kind = LeafKind::kLinear;
  size_t term = 0;
  for (size_t leaf = 0; leaf < leaves_; ++leaf) {
    SourceNode& node = tree.nodes[leaves_ - 1 + leaf];
    if (terms == 0) {
      node.value = constants[leaf];
      continue;
    }
    node.begin = static_cast<uint32_t>(tree.values.size());
    node.count = counts[leaf] + 1;
    draft_.add_term(constants[leaf], 0);
    for (const size_t end = term + counts[leaf]; term < end; ++term) {
      draft_.add_term(coefficients[term], features[term]);
    }
  }
}

SourceTree& TreeReader::read() {
  read_lines();
  leaves_ = sized(leaf_total_, 1)[0];
  if (leaves_ == 0 || leaves_ > kMaxTreeNodes / 2) {
    fail(ErrorKind::kBadModel, "num_leaves is {}, and must be from 1 to {}", leaves_,
         kMaxTreeNodes / 2);
  }
  const auto& values = sized(leaf_values_, leaves_);
  if (!covers_.values.empty()) sized(covers_, leaves_);

  SourceTree& tree = draft_.start(2 * leaves_ - 1);
  tree.leaf_kind = LeafKind::kScalar;
  for (uint32_t leaf = 0; leaf < leaves_; ++leaf) {
    SourceNode& node = tree.nodes[leaves_ - 1 + leaf];
    node.value = values[leaf];
    node.cover = covers_.values.empty() ? 0 : covers_.values[leaf];
    node.id = leaf;
  }
  if (leaves_ > 1) {
    expand_category_sets(tree);
    convert_splits(tree);
  }
  if (!linear_.values.empty() && linear_.values[0] != 0) convert_linear_leaves(tree);
  return tree;
}

}  // namespace deepwood::lightgbm

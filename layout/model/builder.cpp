#include "layout/model/builder.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "index/key.h"
#include "io/base/error.h"
#include "layout/model/join.h"

namespace deepwood {
namespace {

constexpr size_t kMaxTreeEntries = size_t{1} << 31;  // terms, or codes in sets

// The greatest key that goes left.
template <class Real>
int64_t threshold_key(double threshold, Test test) {
  const auto nearest = static_cast<Real>(threshold);
  const bool nearest_goes_left = test == Test::kLess ? nearest < threshold : nearest <= threshold;
  return to_key(nearest) - (nearest_goes_left ? 0 : 1);
}

template <class T>
std::span<const T> run_of(const std::vector<T>& all, const SourceNode& node, const char* what) {
  if (node.begin > all.size() || node.count > all.size() - node.begin) {
    fail(ErrorKind::kBadModel, "its {} are out of range", what);
  }
  return std::span(all).subspan(node.begin, node.count);
}

}  // namespace

Builder::Builder(TreeSink& sink, Budget& budget) : sink_(sink), budget_(budget) {}

void Builder::begin_model(Precision keys) {
  if (in_model_) fail(ErrorKind::kInvalidArgument, "the model before this one was not ended");
  if (!keys_) {
    sink_.begin(keys);
  } else if (*keys_ != keys) {
    fail(ErrorKind::kBadModel,
         "it cannot join the models before it: one compares floats, and the other doubles");
  }
  keys_ = keys;
  in_model_ = true;
}

uint32_t Builder::slot(const Slot& slot) {
  if (!in_model_) fail(ErrorKind::kInvalidArgument, "a slot was asked for outside a model");
  Slot wanted = slot;
  if (keys_ == Precision::kFloat32) wanted.rounding = Precision::kFloat32;
  for (auto [at, end] = slots_by_source_.equal_range(slot.source); at != end; ++at) {
    if (slots_[at->second] == wanted) return at->second;
  }
  if (slots_.size() == kMaxSlots) {
    fail(ErrorKind::kBadModel, "the model tests more than {} features", kMaxSlots);
  }
  slots_.push_back(std::move(wanted));
  return slots_by_source_.emplace(slot.source, slots_.size() - 1)->second;
}

uint32_t Builder::raw_index(uint32_t column) {
  const auto [at, added] = raw_by_column_.try_emplace(column, raw_columns_.size());
  if (added) raw_columns_.push_back(column);
  if (raw_columns_.size() > kMaxSums) {
    fail(ErrorKind::kBadModel, "linear leaves use more than {} features", kMaxSums);
  }
  return at->second;
}

Node Builder::convert_split(const SourceTree& source, const SourceNode& from) {
  if (from.slot >= slots_.size()) fail(ErrorKind::kBadModel, "its feature is out of range");
  const bool is_set = from.test == Test::kInSet || from.test == Test::kNotInSet;
  if (is_set != slots_[from.slot].is_categorical()) {
    fail(ErrorKind::kBadModel, "its test does not suit the type of feature {}",
         slots_[from.slot].feature);
  }
  // Members of a set always go right, so kInSet has its children swapped.
  const bool missing_left = from.missing_left != (from.test == Test::kInSet);
  Node node;
  node.test = from.slot << kSlotShift | (is_set ? kSetTest : 0) | (missing_left ? kMissingLeft : 0);
  if (!is_set) {
    if (std::isnan(from.value)) fail(ErrorKind::kBadModel, "its threshold is not a number");
    node.threshold = keys_ == Precision::kFloat32 ? threshold_key<float>(from.value, from.test)
                                                  : threshold_key<double>(from.value, from.test);
    return node;
  }
  std::vector<uint32_t>& sets = tree_.sets;
  const std::span<const uint32_t> codes = run_of(source.categories, from, "categories");
  node.threshold = std::ssize(sets);
  sets.push_back(0);
  const auto first = sets.insert(sets.end(), codes.begin(), codes.end());
  std::sort(first, sets.end());
  sets.erase(std::unique(first, sets.end()), sets.end());
  if (sets.back() >= static_cast<uint32_t>(kMissingKey<int32_t>)) {
    fail(ErrorKind::kBadModel, "category {} is out of range", sets.back());
  }
  sets[node.threshold] = sets.size() - node.threshold - 1;
  return node;
}

Node Builder::convert_leaf(const SourceTree& source, const SourceNode& from) {
  const Node node{.test = static_cast<uint32_t>(tree_.ids.size())};
  tree_.ids.push_back(from.id);
  tree_.covers.push_back(std::isfinite(from.cover) && from.cover > 0 ? from.cover : 0);
  if (source.leaf_kind == LeafKind::kScalar) {
    tree_.values.push_back(from.value);
    return node;
  }
  const std::span<const double> values = run_of(source.values, from, "values");
  if (source.leaf_kind == LeafKind::kVector) {
    if (values.size() != source.width) {
      fail(ErrorKind::kBadModel, "it has {} values, not {}", values.size(), source.width);
    }
    // No sum is ever -0.0, so adding a zero changes no bit.
    for (uint32_t i = 0; i < values.size(); ++i) {
      if (values[i] != 0) tree_.terms.push_back({i, values[i]});
    }
  } else {
    const std::span<const uint32_t> columns = run_of(source.columns, from, "features");
    if (values.empty()) fail(ErrorKind::kBadModel, "it has no constant");
    tree_.terms.push_back({0, from.value});
    tree_.terms.push_back({0, values[0]});
    for (size_t i = 1; i < values.size(); ++i) {
      tree_.terms.push_back({raw_index(columns[i]), values[i]});
    }
  }
  tree_.term_ends.push_back(tree_.terms.size());
  return node;
}

void Builder::convert(const SourceTree& source) {
  size_t terms = 0;
  size_t codes = 0;
  for (const SourceNode& node : source.nodes) {
    if (node.left < 0 && source.leaf_kind != LeafKind::kScalar) {
      terms += std::min<size_t>(node.count, source.values.size()) + 1;
    } else if (node.test == Test::kInSet || node.test == Test::kNotInSet) {
      codes += std::min<size_t>(node.count, source.categories.size()) + 1;
    }
  }
  if (std::max(terms, codes) > kMaxTreeEntries) {
    fail(ErrorKind::kBadModel, "tree {} has more than {} leaf values or categories", trees_,
         kMaxTreeEntries);
  }
  const size_t splits = source.nodes.size() / 2;
  budget_.grow(memory_, Tree::memory_size(splits, terms, codes), "the tree being packed");
  tree_.clear();
  tree_.role = {source.leaf_kind, source.forest, source.output, source.width, source.weight};
  tree_.reserve(splits, terms, codes);
  tree_.nodes.resize(1);

  std::vector<bool> seen(source.nodes.size());
  seen[0] = true;
  std::vector<std::pair<int32_t, uint32_t>> stack = {{0, 0}};  // source node, our node
  int32_t at = 0;
  try {
    while (!stack.empty()) {
      const uint32_t to = stack.back().second;
      at = stack.back().first;
      stack.pop_back();
      const SourceNode& from = source.nodes[at];
      if (from.left < 0) {
        tree_.nodes[to] = convert_leaf(source, from);
        continue;
      }
      for (const int32_t child : {from.left, from.right}) {
        if (child < 0 || child >= std::ssize(seen)) {
          fail(ErrorKind::kBadModel, "its child {} is out of range; the tree has {} nodes", child,
               seen.size());
        }
        if (seen[child]) {
          fail(ErrorKind::kBadModel, "its child {} is reached twice, by a cycle or a shared node",
               child);
        }
        seen[child] = true;
      }
      const auto left = static_cast<uint32_t>(tree_.nodes.size());
      tree_.nodes.resize(left + 2);
      tree_.nodes[to] = convert_split(source, from);
      tree_.nodes[to].left = left;
      const bool swapped = from.test == Test::kInSet;
      stack.emplace_back(swapped ? from.left : from.right, left + 1);
      stack.emplace_back(swapped ? from.right : from.left, left);
    }
  } catch (const Error& error) {
    fail(error.kind(), "tree {}, node {}: {}", trees_, at, error.what());
  }
}

void Builder::add_tree(const SourceTree& source) {
  if (!in_model_) fail(ErrorKind::kInvalidArgument, "a tree was added outside a model");
  if (trees_ == kMaxTrees) fail(ErrorKind::kBadModel, "more than {} trees", kMaxTrees);
  if (source.nodes.empty() || source.nodes.size() > kMaxTreeNodes) {
    fail(ErrorKind::kBadModel, "tree {} has {} nodes; it needs from 1 to {}", trees_,
         source.nodes.size(), kMaxTreeNodes);
  }
  const uint64_t sums = uint64_t{source.output} + source.width;
  if (source.width == 0 || (source.width != 1 && source.leaf_kind != LeafKind::kVector) ||
      sums > kMaxSums) {
    fail(ErrorKind::kBadModel, "tree {} feeds {} outputs from output {}, which is out of range",
         trees_, source.width, source.output);
  }
  if (source.forest >= kMaxSums || source.forest + 1 < sums_needed_.size()) {
    fail(ErrorKind::kBadModel, "tree {} is in forest {}, out of order", trees_, source.forest);
  }
  if (!std::isfinite(source.weight)) {
    fail(ErrorKind::kBadModel, "the weight of tree {} is not finite", trees_);
  }
  convert(source);
  sums_needed_.resize(source.forest + 1);
  sums_needed_.back() = std::max(sums_needed_.back(), sums);
  sink_.add(tree_);
  ++trees_;
}

void Builder::end_model(Schema schema) {
  if (!in_model_ || !keys_) fail(ErrorKind::kInvalidArgument, "no model was begun");
  schema.keys = *keys_;
  schema.slots = slots_;
  schema.raw_columns = raw_columns_;
  for (Forest& forest : schema.forests) {
    for (double& base : forest.base) base += 0.0;  // turns -0.0 into 0.0
  }
  if (schema.sum_count() != 0) {
    schema.head.spare_columns = count_spare_columns(schema.head, schema.sum_count());
  }
  if (schema_) {
    validate(schema.head, schema.sum_count());
    join(*schema_, schema);
    schema_->slots = std::move(schema.slots);
    schema_->raw_columns = std::move(schema.raw_columns);
  } else {
    schema_ = std::move(schema);
  }
  validate(*schema_);
  for (size_t f = 0; f < sums_needed_.size(); ++f) {
    const size_t sums = f < schema_->forests.size() ? schema_->forests[f].base.size() : 0;
    if (sums_needed_[f] > sums) {
      fail(ErrorKind::kBadModel, "a tree feeds output {}, but the model has only {}",
           sums_needed_[f] - 1, sums);
    }
  }
  in_model_ = false;
}

void Builder::amend(const std::function<void(Schema&)>& change) {
  if (in_model_ || !schema_) fail(ErrorKind::kInvalidArgument, "there is no whole model to amend");
  Schema schema = *schema_;
  change(schema);
  if (schema.keys != schema_->keys) {
    fail(ErrorKind::kBadModel, "the type of a model's keys cannot be amended");
  }
  // Ending the model again applies every check to the result.
  schema_.reset();
  in_model_ = true;
  end_model(std::move(schema));
}

void Builder::finish() {
  if (in_model_ || !schema_) fail(ErrorKind::kInvalidArgument, "there is no whole model to pack");
  tree_ = {};
  memory_ = {};
  sink_.finish(*schema_);
}

}  // namespace deepwood

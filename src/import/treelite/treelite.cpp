#include "src/import/treelite/treelite.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <map>
#include <span>
#include <tuple>
#include <utility>

#include "src/import/treelite/checkpoint.h"

namespace deepwood {
namespace {

using Kind = TreeliteTree::Kind;
using Operator = TreeliteTree::Operator;
using Task = TreeliteHeader::Task;

constexpr uint32_t kMaxCategory = (1 << 24) - 1;
// Each value that a feature is tested to equal takes a slot.
constexpr size_t kMaxEqualities = 4096;

// Treelite pads every target to the most classes of any; our outputs leave the padding out.
class Outputs {
 public:
  explicit Outputs(const TreeliteHeader& header) : header_(header), starts_{0} {
    for (const int32_t classes : header.classes) starts_.push_back(starts_.back() + classes);
  }
  size_t size() const { return starts_.back(); }
  uint32_t first_of(size_t target) const { return starts_[target]; }

  struct Fed {
    uint32_t output;
    uint32_t position;  // of its value in a leaf
  };
  // The outputs that a tree with these ids feeds, ascending.
  std::vector<Fed> fed_by(int32_t target_id, int32_t class_id) const {
    std::vector<Fed> fed;
    const uint32_t stride = class_id < 0 ? header_.most_classes : 1;
    const uint32_t first = std::max(target_id, 0);
    const uint32_t end = target_id < 0 ? header_.classes.size() : first + 1;
    for (uint32_t target = first; target < end; ++target) {
      const uint32_t start = starts_[target] + std::max(class_id, 0);
      const uint32_t count = class_id < 0 ? header_.classes[target] : 1;
      for (uint32_t i = 0; i < count; ++i)
        fed.push_back({start + i, (target - first) * stride + i});
    }
    return fed;
  }

 private:
  const TreeliteHeader& header_;
  std::vector<uint32_t> starts_;
};

template <class T>
std::span<const T> run_of(const ChargedVector<T>& all, uint64_t begin, uint64_t end,
                          std::string_view field) {
  if (begin > end || end > all.size()) {
    fail(ErrorKind::kBadModel, "entries {} to {} of {} are out of range", begin, end, field);
  }
  return {all.data() + begin, end - begin};
}

class TreeConverter {
 public:
  explicit TreeConverter(ModelSink& builder) : builder_(builder), tree_(builder.budget()) {}

  void convert(const TreeliteTree& from, std::span<const Outputs::Fed> fed) {
    tree_.start(fed.front().output, fed.back().output - fed.front().output + 1);
    tree_.add_nodes(from.kinds.size());
    // A pruned node stays in the arrays with junk in it, so only what the root reaches is read.
    // The builder refuses any child that is passed over here.
    std::vector<bool> seen(from.kinds.size());
    for (std::vector<int32_t> stack = {0}; !stack.empty();) {
      const auto index = static_cast<size_t>(stack.back());
      stack.pop_back();
      if (index >= seen.size() || seen[index]) continue;
      seen[index] = true;
      if (from.lefts[index] == -1) {
        convert_leaf(from, index, fed);
      } else {
        convert_split(from, index);
        stack.insert(stack.end(), {from.lefts[index], from.rights[index]});
      }
    }
  }
  const SourceTree& tree() const { return tree_.tree(); }

 private:
  void convert_leaf(const TreeliteTree& from, size_t index, std::span<const Outputs::Fed> fed) {
    SourceNode& leaf = tree_.node(index);
    leaf.id = index;
    if (index < from.hessians.size()) leaf.cover = from.hessians[index];
    if (leaf.cover == 0 && index < from.row_counts.size()) leaf.cover = from.row_counts[index];

    std::span<const double> values = run_of(from.leaf_vectors, from.leaf_vector_begins[index],
                                            from.leaf_vector_ends[index], "leaf_vector");
    if (values.empty()) values = {&from.leaf_values[index], 1};
    if (values.size() <= fed.back().position) {
      fail(ErrorKind::kBadModel, "leaf {} has {} values, too few for its targets and classes",
           index, values.size());
    }
    const std::span<double> sums = tree_.add_values(leaf);
    for (const auto [output, position] : fed) sums[output - fed[0].output] = values[position];
  }

  void convert_split(const TreeliteTree& from, size_t index) {
    SourceNode& split = tree_.node(index);
    split.left = from.lefts[index];
    split.right = from.rights[index];
    split.missing_left = from.missing_left[index] != 0;
    split.value = from.thresholds[index];
    const int32_t feature = from.features[index];
    if (split.left < 0 || split.right < 0 || feature < 0) {
      fail(ErrorKind::kBadModel, "node {} has a negative child or feature", index);
    }
    if (from.kinds[index] == Kind::kCategorical) {
      const std::span<const uint32_t> listed = run_of(from.categories, from.category_begins[index],
                                                      from.category_ends[index], "category_list");
      if (!listed.empty() && std::ranges::max(listed) > kMaxCategory) {
        fail(ErrorKind::kUnsupported, "categories above {} are not supported", kMaxCategory);
      }
      std::ranges::copy(listed, tree_.add_categories(split, listed.size()).begin());
      split.test = from.listed_go_right[index] != 0 ? Test::kNotInSet : Test::kInSet;
      split.slot = slot(feature, SlotKind::kCategory, 0);
    } else if (from.kinds[index] == Kind::kNumerical) {
      set_comparison(split, from.operators[index], feature);
    } else {
      fail(ErrorKind::kBadModel, "node {} has children, but is of type {}", index,
           static_cast<int>(from.kinds[index]));
    }
  }

  void set_comparison(SourceNode& split, Operator op, int32_t feature) {
    if (op < Operator::kEqual || op > Operator::kGreaterOrEqual || std::isnan(split.value)) {
      fail(ErrorKind::kBadModel, "a split has operator {} and threshold {}", static_cast<int>(op),
           split.value);
    }
    if (op == Operator::kEqual) {
      split.test = Test::kInSet;
      split.slot = slot(feature, SlotKind::kMember, split.value);
      tree_.add_categories(split, 1)[0] = 0;
      return;
    }
    const bool strict = op == Operator::kLess || op == Operator::kGreaterOrEqual;
    split.test = strict ? Test::kLess : Test::kLessOrEqual;
    split.slot = slot(feature, SlotKind::kNumber, 0);
    if (op >= Operator::kGreater) {
      std::swap(split.left, split.right);
      split.missing_left = !split.missing_left;
    }
  }

  uint32_t slot(uint32_t feature, SlotKind kind, double member) {
    const auto [at, added] = slots_.try_emplace({feature, kind, member});
    if (!added) return at->second;
    Slot wanted{feature, feature, kind, Precision::kFloat64, {}};
    if (kind == SlotKind::kMember) {
      if (++equalities_ > kMaxEqualities) {
        fail(ErrorKind::kUnsupported, "more than {} distinct == tests are not supported",
             kMaxEqualities);
      }
      wanted.members = {member};
    }
    return at->second = builder_.slot(wanted);
  }

  ModelSink& builder_;
  TreeBuffer tree_;
  std::map<std::tuple<uint32_t, SlotKind, double>, uint32_t> slots_;
  size_t equalities_ = 0;
};

std::vector<Step> link_of(const TreeliteHeader& header, const Outputs& outputs) {
  const std::string& name = header.postprocessor;
  if (name == "identity" || name == "identity_multiclass") return {};
  if (name == "signed_square") return {{Op::kSignedSquare, {}}};
  if (name == "hinge") return {{Op::kHinge, {}}};
  if (name == "exponential") return {{Op::kExp, {}}};
  if (name == "logarithm_one_plus_exp") return {{Op::kSoftplus, {}}};
  if (name == "exponential_standard_ratio")
    return {{Op::kDivide, {-header.ratio_c}}, {Op::kExp2, {}}};
  if (name == "sigmoid" || name == "multiclass_ova") {
    return {{Op::kMultiply, {header.sigmoid_alpha}}, {Op::kSigmoid, {}}};
  }
  if (name != "softmax") {
    fail(ErrorKind::kUnsupported, "Treelite's postprocessor \"{:.40}\" is not supported", name);
  }
  std::vector<Step> steps;
  for (size_t target = 0; target < header.classes.size(); ++target) {
    const auto classes = static_cast<uint32_t>(header.classes[target]);
    steps.push_back({Op::kSoftmax, {}, outputs.first_of(target), classes});
  }
  return steps;
}

Head head_of(const TreeliteHeader& header, const Outputs& outputs) {
  Head head;
  head.link = link_of(header, outputs);
  head.labels_from_margins = true;
  if (header.task != Task::kBinary && header.task != Task::kMulticlass) return head;
  // An average with no link is a probability already.
  const double cut = header.averages && head.link.empty() ? 0.5 : 0;
  for (const int32_t classes : header.classes) {
    const bool one_score = header.task == Task::kBinary && classes == 1;
    head.targets.push_back(one_score ? numbered_classes(2, Rule::kAbove, cut)
                                     : numbered_classes(classes));
  }
  return head;
}

}  // namespace

bool is_treelite(std::string_view start) {
  // There is no magic number: only a version, and two type codes.
  std::array<uint32_t, 3> version{};
  if (start.size() < sizeof version + 2) return false;
  std::memcpy(version.data(), start.data(), sizeof version);
  const auto is_type = [](char code) { return code >= 1 && code <= 3; };
  return version[0] >= 1 && std::ranges::max(version) < 256 && is_type(start[sizeof version]) &&
         is_type(start[sizeof version + 1]);
}

Schema import_treelite(ModelFile& file, const ImportOptions& options, ModelSink& builder) {
  refuse_iterations(options, "a Treelite checkpoint");
  const TreeliteHeader header(file);
  const Outputs outputs(header);
  const Reservation column_memory =
      builder.budget().reserve(header.features * sizeof(Column), "the model's columns");
  Schema schema;
  schema.columns.resize(header.features);
  const Precision type = header.holds_floats ? Precision::kFloat32 : Precision::kFloat64;
  schema.forests = {{type, std::vector<double>(outputs.size())}};
  schema.head = head_of(header, outputs);
  schema.head.arithmetic = type;
  schema.properties = {{"source", "treelite"}, {"objective", header.postprocessor}};

  builder.begin_model(type);
  TreeliteTree tree(builder.budget());
  TreeConverter converter(builder);
  std::vector<double> tree_counts(outputs.size());
  for (size_t index = 0; index < header.tree_targets.size(); ++index) {
    const int32_t target_id = header.tree_targets[index];
    const int32_t class_id = header.tree_classes[index];
    const std::vector<Outputs::Fed> fed = outputs.fed_by(target_id, class_id);
    for (const Outputs::Fed& each : fed) ++tree_counts[each.output];
    within(fmt::format("tree {}", index), [&] {
      tree.read(file, header.holds_floats);
      converter.convert(tree, fed);
    });
    builder.add_tree(converter.tree());
  }
  if (!file.peek().empty()) {
    fail(ErrorKind::kBadModel, "the checkpoint ends at byte {}, but the file goes on",
         file.offset());
  }

  if (header.averages) {
    std::ranges::replace(tree_counts, 0.0, 1.0);
    schema.head.to_margin.push_back({Op::kAverage, std::move(tree_counts)});
  }
  Step base{Op::kAdd, {}};
  for (const Outputs::Fed& each : outputs.fed_by(-1, -1)) {
    base.arguments.push_back(header.base_scores[each.position]);
  }
  schema.head.to_margin.push_back(std::move(base));
  return schema;
}

}  // namespace deepwood

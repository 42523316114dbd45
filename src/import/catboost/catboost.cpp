#include "src/import/catboost/catboost.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "src/import/catboost/ctrs.h"
#include "src/import/catboost/features.h"
#include "src/import/catboost/loss.h"
#include "src/import/charged.h"
#include "src/import/json.h"

namespace deepwood {
namespace {

constexpr size_t kMaxSymmetricDepth = 24;

// Turns either kind of tree into a SourceTree. A split that holds goes right.
class TreeReader {
 public:
  TreeReader(CatBoostFeatures& features, CatBoostCtrs& ctrs, const CatBoostLoss& loss,
             ModelSink& builder)
      : features_(features), ctrs_(ctrs), loss_(loss), builder_(builder), tree_(builder.budget()) {}

  void read_symmetric(JsonValue json) {
    const JsonValue splits = json["splits"];
    const size_t depth = count_of(splits);
    const JsonValue values = json["leaf_values"];
    if (depth > kMaxSymmetricDepth || values.size() % (size_t{1} << depth) != 0) {
      fail(ErrorKind::kBadModel, "{} leaf values do not suit a depth of {}", values.size(), depth);
    }
    const size_t leaves = size_t{1} << depth;
    const size_t dimension = values.size() / leaves;
    start(dimension);
    tree_.add_nodes(2 * leaves - 1);

    // The last split sets the highest bit of the leaf's number, so with it at the root the leaves
    // come in order.
    for (size_t level = 0; level < depth; ++level) {
      SourceNode split = read_split(splits.at(depth - 1 - level));
      for (int32_t node = (1 << level) - 1; node < (2 << level) - 1; ++node) {
        split.left = 2 * node + 1;
        split.right = 2 * node + 2;
        tree_.node(node) = split;
      }
    }
    const std::optional<JsonValue> weights = json.find("leaf_weights");
    const bool weighted = weights && count_of(*weights) == leaves;
    for (size_t id = 0; id < leaves; ++id) {
      SourceNode& leaf = tree_.node(leaves - 1 + id);
      leaf.id = id;
      leaf.cover = weighted ? weights->at(id).number() : 0;
      set_values(leaf, values, id * dimension);
    }
  }

  void read_nested(JsonValue root) {
    JsonValue first = root;
    while (!first.find("value")) first = first["left"];
    start(dimension_of(first["value"]));
    leaves_ = 0;
    read_node(root);
  }

  const SourceTree& tree() const { return tree_.tree(); }
  // The values in each leaf; zero until there is a tree.
  size_t dimension() const { return dimension_; }

 private:
  static size_t dimension_of(JsonValue value) {
    return value.type() == JsonType::kArray ? value.size() : 1;
  }

  void check_dimension(size_t dimension) const {
    if (dimension != dimension_) {
      fail(ErrorKind::kBadModel, "a leaf has {} values, and the first had {}", dimension,
           dimension_);
    }
  }

  void start(size_t dimension) {
    if (dimension_ == 0) {
      dimension_ = dimension;
      columns_ = loss_.output_columns(dimension);
    }
    check_dimension(dimension);
    tree_.start(0, *std::ranges::max_element(columns_) + 1);
  }

  void set_values(SourceNode& leaf, JsonValue values, size_t first) {
    const std::span<double> sums = tree_.add_values(leaf);
    for (size_t i = 0; i < dimension_; ++i) {
      const JsonValue value = values.type() == JsonType::kArray ? values.at(first + i) : values;
      sums[columns_[i]] = value.number();
    }
  }

  // The reader of the JSON limits the depth.
  int32_t read_node(JsonValue json) {
    const int32_t index = tree_.add_nodes(1);
    if (const std::optional<JsonValue> value = json.find("value")) {
      check_dimension(dimension_of(*value));
      SourceNode& leaf = tree_.node(index);
      leaf.id = leaves_++;
      if (const std::optional<JsonValue> weight = json.find("weight"))
        leaf.cover = weight->number();
      set_values(leaf, *value, 0);
    } else {
      SourceNode split = read_split(json["split"]);
      const JsonValue left = json["left"];
      const JsonValue right = json["right"];
      // Training keeps a lone leaf in its parent, and so numbers it before the subtree beside it.
      const bool right_first = right.find("value") && !left.find("value");
      if (right_first) split.right = read_node(right);
      split.left = read_node(left);
      if (!right_first) split.right = read_node(right);
      tree_.node(index) = split;
    }
    return index;
  }

  SourceNode read_split(JsonValue json) {
    SourceNode split;
    const std::string_view type = json["split_type"].string();
    if (type == "FloatFeature") {
      CatBoostFeatures::Number& feature = features_.number(json);
      split.slot = slot_of(feature.slot, feature.column, SlotKind::kNumber, {});
      split.value = float_of(json["border"]);
      split.missing_left = !feature.missing_is_above;
    } else if (type == "OneHotFeature") {
      CatBoostFeatures::Category& feature = features_.category(json);
      const double hash = hash_of(json["value"]);
      const auto member = std::ranges::lower_bound(feature.hashes, hash);
      if (member == feature.hashes.end() || *member != hash) {
        fail(ErrorKind::kBadModel, "a one-hot split's value is not among its feature's values");
      }
      split.slot = slot_of(feature.slot, feature.column, SlotKind::kMember, feature.hashes);
      split.test = Test::kNotInSet;
      split.missing_left = true;
      tree_.add_categories(split, 1)[0] = member - feature.hashes.begin();
    } else if (type == "OnlineCtr") {
      split.value = float_of(json["border"]);
      split.slot = ctrs_.slot(json["split_index"].integer<size_t>(), split.value, builder_);
    } else {
      fail(ErrorKind::kUnsupported, "CatBoost's split type \"{:.40}\" is not supported", type);
    }
    return split;
  }

  uint32_t slot_of(std::optional<uint32_t>& known, uint32_t column, SlotKind kind,
                   const std::vector<double>& members) {
    if (!known) known = builder_.slot({column, column, kind, Precision::kFloat32, members});
    return *known;
  }

  CatBoostFeatures& features_;
  CatBoostCtrs& ctrs_;
  const CatBoostLoss& loss_;
  ModelSink& builder_;
  TreeBuffer tree_;
  size_t dimension_ = 0;
  std::vector<uint32_t> columns_;  // of the output, for each of a leaf's values
  uint32_t leaves_ = 0;
};

// A pass that skips all of the file's large parts but those that `parts` look into.
JsonDocument read_pass(ModelFile& file, double from, double to, std::vector<JsonPart> parts) {
  JsonPlan plan{.parts = std::move(parts)};
  for (const char* large :
       {"ctr_data", "features_info", "model_info", "oblivious_trees", "trees"}) {
    const auto inside = [&](const JsonPart& part) { return part.path.starts_with(large); };
    if (std::ranges::none_of(plan.parts, inside)) plan.parts.push_back({large, {}});
  }
  file.start_pass(from, to);
  return read_json(file, plan);
}

}  // namespace

Schema import_catboost(ModelFile& file, const ImportOptions& options, ModelSink& builder) {
  const JsonDocument header = read_pass(
      file, 0, 0.15, {{"features_info/cat_features_hash", {}}, {"model_info/training", {}}});
  const JsonValue root = header.root();
  Schema schema;
  schema.input.absent = Absent::kZero;
  CatBoostFeatures features(root["features_info"], schema.columns, builder.budget());
  CatBoostCtrs ctrs(root["features_info"], features, builder.budget());
  const CatBoostLoss loss(root, builder.budget());
  schema.properties = {{"source", "catboost"}, {"objective", loss.name()}};

  builder.begin_model(Precision::kFloat32);
  TreeReader reader(features, ctrs, loss, builder);
  size_t trees = 0;
  const auto take = [&](void (TreeReader::*read)(JsonValue)) {
    return [&, read](JsonValue json) {
      const size_t index = trees++;
      if (options.iterations > 0 && std::cmp_greater_equal(index, options.iterations)) return;
      within(fmt::format("tree {}", index), [&] { (reader.*read)(json); });
      builder.add_tree(reader.tree());
    };
  };
  const JsonDocument rest = read_pass(file, 0.15, 0.8,
                                      {{"oblivious_trees/*", take(&TreeReader::read_symmetric)},
                                       {"trees/*", take(&TreeReader::read_nested)}});
  if (!rest.root().find("oblivious_trees") && !rest.root().find("trees")) {
    fail(ErrorKind::kBadModel, "it has neither \"oblivious_trees\" nor \"trees\"");
  }
  choose_iterations(options, trees, std::nullopt, schema);

  if (ctrs.any_used()) {
    read_pass(file, 0.8, 1, {{"ctr_data/*", [&](JsonValue table) { ctrs.add_table(table); }}});
    schema.counters = ctrs.finish();
  }
  loss.describe(std::max<size_t>(reader.dimension(), 1), options, schema);
  return schema;
}

}  // namespace deepwood

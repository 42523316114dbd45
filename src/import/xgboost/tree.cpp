#include "src/import/xgboost/tree.h"

#include <algorithm>

#include "io/base/error.h"
#include "src/import/number.h"

namespace deepwood::xgboost {
namespace {

// Pruning leaves nodes in the arrays, out of the root's reach, with this as their feature.
constexpr uint32_t kDeleted = 2147483647;

JsonValue sized(JsonValue array, size_t size) {
  if (array.size() != size) {
    fail(ErrorKind::kBadModel, "\"{}\" has {} values where {} belong", array.key(), array.size(),
         size);
  }
  return array;
}

std::optional<JsonValue> find_sized(JsonValue json, std::string_view key, size_t size) {
  const std::optional<JsonValue> array = json.find(key);
  if (!array || array->size() == 0) return std::nullopt;
  return sized(*array, size);
}

// An integer literal or a UBJSON double has not been narrowed yet.
double as_float(JsonValue value) { return static_cast<float>(value.number()); }

// Returns how many nodes have a set.
size_t read_category_sets(JsonValue json, SourceTree& tree, TreeDraft& draft) {
  const JsonValue nodes = json["categories_nodes"];
  const JsonValue begins = sized(json["categories_segments"], nodes.size());
  const JsonValue counts = sized(json["categories_sizes"], nodes.size());
  for (const JsonValue code : json["categories"]) draft.add_category(code.integer<uint32_t>());

  size_t sets = 0;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const auto index = nodes.at(i).integer<uint32_t>();
    if (index >= tree.nodes.size()) {
      fail(ErrorKind::kBadModel, "\"categories_nodes\" names node {}, but there are {} nodes",
           index, tree.nodes.size());
    }
    SourceNode& node = tree.nodes[index];
    if (node.test != Test::kInSet) continue;
    // The listed categories go right.
    node.test = Test::kNotInSet;
    node.begin = begins.at(i).integer<uint32_t>();
    node.count = counts.at(i).integer<uint32_t>();
    ++sets;
  }
  return sets;
}

void read_vector_leaves(JsonValue json, SourceTree& tree, TreeDraft& draft) {
  // From 3.2 on only leaves have rows, and a leaf's right child is the number of its row.
  const std::optional<JsonValue> by_leaf = json.find("leaf_weights");
  const JsonValue weights = by_leaf ? *by_leaf : json["base_weights"];
  for (const JsonValue weight : weights) draft.add_value(as_float(weight));

  for (SourceNode& node : tree.nodes) {
    if (node.left >= 0) continue;
    const uint64_t row = by_leaf ? static_cast<uint32_t>(node.right) : node.id;
    if ((row + 1) * tree.width > tree.values.size()) {
      fail(ErrorKind::kBadModel, "\"{}\" has no values for node {}", weights.key(), node.id);
    }
    node.begin = static_cast<uint32_t>(row * tree.width);
    node.count = tree.width;
    node.right = -1;
    node.value = 0;
  }
}

}  // namespace

SourceTree& read_tree(JsonValue json, TreeDraft& draft) {
  const JsonValue parameters = json["tree_param"];
  const auto size = parse_number<uint32_t>(parameters["num_nodes"].string(), "num_nodes");
  const JsonValue lefts = sized(json["left_children"], size);
  const JsonValue rights = sized(json["right_children"], size);
  const JsonValue features = sized(json["split_indices"], size);
  const JsonValue values = sized(json["split_conditions"], size);
  const JsonValue defaults = sized(json["default_left"], size);
  const std::optional<JsonValue> types = find_sized(json, "split_type", size);
  const std::optional<JsonValue> covers = find_sized(json, "sum_hessian", size);

  SourceTree& tree = draft.start(size);
  size_t category_splits = 0;
  for (uint32_t i = 0; i < size; ++i) {
    SourceNode& node = tree.nodes[i];
    node.left = lefts.at(i).integer<int32_t>();
    node.right = rights.at(i).integer<int32_t>();
    node.value = as_float(values.at(i));
    node.id = i;
    if (node.left < -1) fail(ErrorKind::kBadModel, "node {} has the child {}", i, node.left);
    if (node.left == -1) {
      // A custom objective's hessians can be anything.
      node.cover = covers ? std::max(0.0, covers->at(i).number()) : 0;
      continue;
    }
    const auto feature = features.at(i).integer<uint32_t>();
    if (feature == kDeleted) {
      node.slot = UINT32_MAX;
      continue;
    }
    const int type = types ? types->at(i).integer<int>() : 0;
    if (type != 0 && type != 1) {
      fail(ErrorKind::kUnsupported, "XGBoost's split type {} is not supported", type);
    }
    node.slot = draft.slot(feature, type == 0 ? SlotKind::kNumber : SlotKind::kCategory);
    // kInSet lasts only until the node has its set.
    node.test = type == 0 ? Test::kLess : Test::kInSet;
    node.missing_left = defaults.at(i).number() != 0;
    category_splits += type;
  }
  if (category_splits != 0 && read_category_sets(json, tree, draft) != category_splits) {
    fail(ErrorKind::kBadModel, "a categorical split is not in \"categories_nodes\"");
  }

  const std::string_view width = parameters["size_leaf_vector"].string();
  tree.width = std::max(1U, parse_number<uint32_t>(width, "size_leaf_vector"));
  tree.leaf_kind = tree.width == 1 ? LeafKind::kScalar : LeafKind::kVector;
  if (tree.width > 1) read_vector_leaves(json, tree, draft);
  return tree;
}

}  // namespace deepwood::xgboost

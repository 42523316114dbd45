#include "src/import/xgboost/xgboost.h"

#include <algorithm>
#include <string>

#include "io/base/error.h"
#include "src/import/json.h"
#include "src/import/number.h"
#include "src/import/xgboost/columns.h"
#include "src/import/xgboost/objective.h"
#include "src/import/xgboost/tree.h"

namespace deepwood {
namespace xgboost {
namespace {

// The second is where dart kept its trees before 3.3.
constexpr std::string_view kTreePaths[] = {"learner/gradient_booster/model/trees",
                                           "learner/gradient_booster/gbtree/model/trees"};
constexpr double kFirstPassShare = 0.25;

// XGBoost writes its scalar parameters as text.
std::optional<size_t> find_count(JsonValue object, std::string_view key) {
  const std::optional<JsonValue> value = object.find(key);
  if (!value) return std::nullopt;
  return parse_number<uint32_t>(value->string(), key);
}

size_t limited_count(JsonValue object, std::string_view key, size_t most) {
  const size_t count = find_count(object, key).value_or(0);
  if (count > most) fail(ErrorKind::kBadModel, "{} is {}, and the limit is {}", key, count, most);
  return count;
}

// The parts of the file that say which trees there are.
struct Booster {
  JsonValue model;
  std::string trees_path;
  JsonValue outputs;                 // by tree
  std::optional<JsonValue> weights;  // by tree, in dart; may end early
};

Booster find_booster(JsonValue learner) {
  const JsonValue booster = learner["gradient_booster"];
  const std::string_view name = booster["name"].string();
  if (name == "gblinear") {
    fail(ErrorKind::kUnsupported,
         "a gblinear booster is a linear model, with no trees; score it with XGBoost, or train "
         "with booster=\"gbtree\"");
  }
  if (name != "gbtree" && name != "dart") {
    fail(ErrorKind::kUnsupported, "the XGBoost booster \"{:.80}\" is not supported", name);
  }
  const std::optional<JsonValue> nested = booster.find("gbtree");
  const std::optional<JsonValue> model = nested.value_or(booster).find("model");
  if (!model) {
    fail(ErrorKind::kBadModel,
         "this is XGBoost's configuration, with no trees; write the model with save_model");
  }
  // From 3.3 on dart is named gbtree, and from 3.4 on its weights are inside the model.
  std::optional<JsonValue> weights = model->find("weight_drop");
  if (!weights) weights = name == "dart" ? booster["weight_drop"] : booster.find("weight_drop");
  return {*model, std::string(kTreePaths[nested ? 1 : 0]), (*model)["tree_info"], weights};
}

// Written as "5E-1" before 3.1, and since as "[5E-1,2E0]".
std::vector<float> read_base_score(std::string_view text, size_t outputs, Budget& budget) {
  std::vector<float> values;
  if (text.starts_with('[')) {
    const JsonDocument list = parse_json(text, budget, Precision::kFloat32);
    for (const JsonValue value : list.root()) values.push_back(static_cast<float>(value.number()));
  } else {
    values.push_back(parse_number<float>(text, "base_score"));
  }
  if (values.size() == 1) return std::vector<float>(outputs, values[0]);
  if (values.size() != outputs) {
    fail(ErrorKind::kBadModel, "base_score has {} values for {} outputs", values.size(), outputs);
  }
  return values;
}

// Before 1.6 the file does not say how many trees were grown side by side.
size_t trees_per_iteration(const Booster& booster, JsonValue attributes, size_t outputs) {
  size_t parallel = 1;
  if (const auto stated = find_count(booster.model["gbtree_model_param"], "num_parallel_tree")) {
    parallel = *stated;
  } else if (outputs > 1) {
    const JsonValue info = booster.outputs;
    while (parallel < info.size() && info.at(parallel).number() == 0) ++parallel;
  } else if (const auto limit = find_count(attributes, "best_ntree_limit")) {
    parallel = *limit / (find_count(attributes, "best_iteration").value_or(*limit) + 1);
  }
  return std::max<size_t>(parallel, 1) * outputs;
}

size_t choose_trees(const Booster& booster, JsonValue attributes, size_t outputs,
                    const ImportOptions& options, Schema& schema) {
  const size_t trees = booster.outputs.size();
  std::optional<size_t> best = find_count(attributes, "best_iteration");
  if (best) ++*best;

  const std::optional<JsonValue> starts = booster.model.find("iteration_indptr");
  if (!starts || starts->size() == 0) {
    const size_t step = trees_per_iteration(booster, attributes, outputs);
    const size_t total = (trees + step - 1) / step;
    return std::min(trees, step * choose_iterations(options, total, best, schema));
  }
  const size_t total = starts->size() - 1;
  const auto kept = starts->at(choose_iterations(options, total, best, schema)).integer<uint32_t>();
  if (kept > trees || starts->at(total).integer<uint32_t>() != trees) {
    fail(ErrorKind::kBadModel, "\"iteration_indptr\" does not fit the model's {} trees", trees);
  }
  return kept;
}

void add_trees(ModelFile& file, const Booster& booster, size_t kept, bool many_outputs,
               TreeDraft& draft) {
  size_t index = 0;
  const auto take = [&](JsonValue json) {
    if (index < kept) {
      draft.add_tree([&] {
        SourceTree& tree = read_tree(json, draft);
        tree.output = booster.outputs.at(index).integer<uint32_t>();
        const bool weighted = booster.weights && index < booster.weights->size();
        tree.weight = weighted ? static_cast<float>(booster.weights->at(index).number()) : 1;
        // XGBoost places a tree by its id, and always writes them in that order.
        if (const auto id = json.find("id"); id && id->integer<uint32_t>() != index) {
          fail(ErrorKind::kBadModel, "its id is {}, so the trees are out of order", id->number());
        }
      });
    }
    ++index;
  };

  const std::string tree = booster.trees_path + "/*";
  JsonPlan plan;
  plan.reals = Precision::kFloat32;
  plan.parts = {{tree, take}, {tree + "/parents", nullptr}, {tree + "/loss_changes", nullptr}};
  if (!many_outputs) plan.parts.push_back({tree + "/base_weights", nullptr});
  file.start_pass(kFirstPassShare, 1);
  read_json(file, plan);
  if (index != booster.outputs.size()) {
    fail(ErrorKind::kBadModel, "there are {} trees, but \"tree_info\" lists {}", index,
         booster.outputs.size());
  }
}

Schema read_model(ModelFile& file, const ImportOptions& options, ModelSink& builder) {
  // The trees come before dart's weights and the model's shape, so a first pass leaps over them.
  JsonPlan plan;
  plan.reals = Precision::kFloat32;
  for (const std::string_view path : kTreePaths) plan.parts.push_back({std::string(path), nullptr});
  file.start_pass(0, kFirstPassShare);
  const JsonDocument document = read_json(file, plan);

  const JsonValue learner = document.root()["learner"];
  const Booster booster = find_booster(learner);
  const JsonValue shape = learner["learner_model_param"];
  const size_t features = limited_count(shape, "num_feature", kMaxColumns);
  const size_t outputs = std::max({size_t{1}, limited_count(shape, "num_class", kMaxSums),
                                   limited_count(shape, "num_target", kMaxSums)});
  const size_t trees = limited_count(booster.model["gbtree_model_param"], "num_trees", kMaxTrees);
  if (trees != booster.outputs.size()) {
    fail(ErrorKind::kBadModel, "num_trees is {}, but \"tree_info\" lists {}", trees,
         booster.outputs.size());
  }

  Schema schema;
  Version version;
  for (size_t i = 0; i < version.size(); ++i) {
    version[i] = document.root()["version"].at(i).integer<int>();
  }
  const std::string_view objective = learner["objective"]["name"].string();
  schema.properties = {
      {"source", fmt::format("xgboost {}.{}.{}", version[0], version[1], version[2])},
      {"objective", std::string(objective)}};
  apply_objective(objective, version,
                  read_base_score(shape["base_score"].string(), outputs, builder.budget()), schema);
  schema.offset = OffsetRule::kReplacesBase;

  Reservation columns_memory;
  resize_charged(schema.columns, features, builder.budget(), columns_memory, "the model's columns");
  read_columns(learner, booster.model, version, options, schema.columns);

  const size_t kept = choose_trees(booster, learner["attributes"], outputs, options, schema);
  builder.begin_model(Precision::kFloat32);
  TreeDraft draft(builder, features, Precision::kFloat32);
  add_trees(file, booster, kept, outputs > 1, draft);
  return schema;
}

}  // namespace
}  // namespace xgboost

Schema import_xgboost(ModelFile& file, const ImportOptions& options, ModelSink& builder) {
  return xgboost::read_model(file, options, builder);
}

}  // namespace deepwood

#include "src/import/catboost/loss.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <set>

#include "src/import/catboost/features.h"
#include "src/import/number.h"

namespace deepwood {
namespace {

// clang-format off
constexpr auto kRawLosses = std::to_array<std::string_view>({
    "Combination", "Cox", "Expectile", "GroupQuantile", "Huber", "LambdaMart", "LogCosh",
    "LogLinQuantile", "Lq", "MAE", "MAPE", "MultiQuantile", "MultiRMSE",
    "MultiRMSEWithMissingValues", "PairLogit", "PairLogitPairwise", "Quantile", "QueryCrossEntropy",
    "QueryRMSE", "QuerySoftMax", "RMSE", "RMSPE", "StochasticFilter", "StochasticRank",
    "SurvivalAft", "UserPerObjMetric", "UserQuerywiseMetric", "YetiRank", "YetiRankPairwise"});
// clang-format on
constexpr std::string_view kUnnamed = "unknown";

std::optional<JsonValue> find_path(JsonValue value, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    const std::optional<JsonValue> next =
        value.type() == JsonType::kObject ? value.find(key) : std::nullopt;
    if (!next) return std::nullopt;
    value = *next;
  }
  return value;
}

std::string read_name(JsonValue root, Budget& budget) {
  // A sum of models has its loss as text, and no parameters of its own.
  if (const auto text = find_path(root, {"model_info", "loss_function"})) {
    return std::string(parse_json(text->string(), budget).root()["type"].string());
  }
  const auto type = find_path(root, {"model_info", "params", "loss_function", "type"});
  return std::string(type ? type->string() : kUnnamed);
}

void add_label(JsonValue label, Target& target) {
  if (label.type() == JsonType::kString) {
    target.type = LabelType::kText;
    target.labels.emplace_back(label.string());
  } else if (label.type() == JsonType::kBoolean) {
    target.type = LabelType::kBoolean;
    target.labels.emplace_back(label.number() != 0 ? "True" : "False");
  } else if (target.type == LabelType::kReal) {
    target.labels.push_back(fmt::format("{}", label.number()));
  } else {
    target.labels.push_back(std::to_string(label.integer<int64_t>()));
  }
}

}  // namespace

CatBoostLoss::CatBoostLoss(JsonValue root, Budget& budget)
    : root_(root), name_(read_name(root, budget)) {
  if (const std::optional<JsonValue> info = root.find("model_info")) read_classes(*info);
  kind(1);  // refuses an unknown loss before any tree is read
}

void CatBoostLoss::read_classes(JsonValue info) {
  std::optional<JsonValue> classes = find_path(info, {"class_params"});
  if (!classes) classes = find_path(info, {"multiclass_params"});
  if (!classes) {
    // Old binary classifiers keep their labels among the options.
    const auto names = find_path(info, {"params", "data_processing_options", "class_names"});
    if (names && count_of(*names) == 2) {
      for (const JsonValue label : *names) add_label(label, classes_);
    }
    return;
  }
  const std::optional<JsonValue> type = classes->find("class_label_type");
  if (type && type->string() == "Float") classes_.type = LabelType::kReal;
  const std::optional<JsonValue> names = find_list(*classes, "class_names");
  const std::optional<JsonValue> seen = find_list(*classes, "class_to_label");
  const auto declared = (*classes)["classes_count"].integer<uint16_t>();
  if (names) {
    for (const JsonValue label : *names) add_label(label, classes_);
  } else if (declared != 0) {
    classes_.labels = numbered_classes(declared).labels;
  }
  if (!seen) return;
  const bool seen_are_labels = classes_.labels.empty();
  for (const JsonValue label : *seen) {
    if (seen_are_labels) add_label(label, classes_);
    positions_.push_back(seen_are_labels ? positions_.size() : label.integer<uint32_t>());
  }
}

CatBoostLoss::Kind CatBoostLoss::kind(size_t dimension) const {
  if (std::ranges::find(kRawLosses, name_) != kRawLosses.end()) return Kind::kRaw;
  if (name_ == "Poisson" || name_ == "Tweedie") return Kind::kExponent;
  if (name_ == "RMSEWithUncertainty") return Kind::kUncertainty;
  if (name_ == "MultiClass") return Kind::kSoftmax;
  if (name_ == "MultiClassOneVsAll") return Kind::kOneVersusAll;
  if (name_ == "Logloss" || name_ == "CrossEntropy" || name_ == "Focal" ||
      name_ == "MultiLogloss" || name_ == "MultiCrossEntropy") {
    return Kind::kBinary;
  }
  if (name_ != kUnnamed && !name_.starts_with("PythonUserDefined")) {
    fail(ErrorKind::kUnsupported, "CatBoost's loss function \"{:.40}\" is not supported", name_);
  }
  if (classes_.labels.empty()) return Kind::kCustom;
  return dimension == 1 ? Kind::kBinary : Kind::kSoftmax;
}

bool CatBoostLoss::has_a_column_a_class(size_t dimension) const {
  return kind(dimension) == Kind::kSoftmax || kind(dimension) == Kind::kOneVersusAll;
}

std::vector<uint32_t> CatBoostLoss::output_columns(size_t dimension) const {
  if (dimension == 0 || dimension > kMaxSums) {
    fail(ErrorKind::kBadModel, "a leaf has {} values, not 1 to {}", dimension, kMaxSums);
  }
  if (!has_a_column_a_class(dimension) || positions_.empty()) {
    std::vector<uint32_t> columns(dimension);
    std::iota(columns.begin(), columns.end(), 0);
    return columns;
  }
  const std::set<uint32_t> distinct(positions_.begin(), positions_.end());
  if (positions_.size() != dimension || distinct.size() != dimension ||
      *distinct.rbegin() >= classes_.labels.size()) {
    fail(ErrorKind::kBadModel, "\"class_to_label\" does not place {} classes among {} labels",
         dimension, classes_.labels.size());
  }
  return positions_;
}

Target CatBoostLoss::binary_target(size_t dimension) const {
  // With several columns, the model's labels name those columns.
  Target target = dimension == 1 && classes_.labels.size() == 2 ? classes_ : numbered_classes(2);
  target.rule = Rule::kAbove;
  if (const auto text = find_path(root_, {"model_info", "binclass_probability_threshold"})) {
    const auto probability = parse_number<double>(text->string(), text->key());
    if (!(probability >= 0 && probability <= 1)) {
      fail(ErrorKind::kBadModel, "the probability threshold {} is not from 0 to 1", probability);
    }
    target.threshold = -std::log(1 / probability - 1);
  }
  return target;
}

void CatBoostLoss::add_scale_and_bias(const std::vector<uint32_t>& columns, size_t width,
                                      Head& head) const {
  std::vector<double> biases(width, -std::numeric_limits<double>::infinity());
  for (const uint32_t column : columns) biases[column] = 0;
  if (const std::optional<JsonValue> both = root_.find("scale_and_bias")) {
    const double scale = both->at(0).number();
    if (scale != 1) head.to_margin.push_back({Op::kMultiply, {scale}});
    const JsonValue bias = both->at(1);
    const bool is_scalar = bias.type() == JsonType::kNumber;
    const size_t count = is_scalar ? columns.size() : count_of(bias);
    if (count != 0 && count != columns.size()) {
      fail(ErrorKind::kBadModel, "there are {} biases for {} outputs", count, columns.size());
    }
    for (size_t i = 0; i < count; ++i)
      biases[columns[i]] = (is_scalar ? bias : bias.at(i)).number();
  }
  if (std::ranges::any_of(biases, [](double bias) { return bias != 0; })) {
    head.to_margin.push_back({Op::kAdd, std::move(biases)});
  }
}

void CatBoostLoss::describe(size_t dimension, const ImportOptions& options, Schema& schema) const {
  const std::vector<uint32_t> columns = output_columns(dimension);
  Head& head = schema.head;
  head.labels_from_margins = true;
  size_t width = dimension;
  switch (kind(dimension)) {
    case Kind::kRaw:
      break;
    case Kind::kCustom:
      if (options.on_notice) {
        options.on_notice("the loss is custom or not named, so scores are raw, as margins are");
      }
      break;
    case Kind::kExponent:
      head.link = {{Op::kExp, {}}};
      break;
    case Kind::kUncertainty:
      head.link = {{Op::kMultiply, {2}, 1, 1}, {Op::kExp, {}, 1, 1}};
      break;
    case Kind::kBinary:
      head.link = {{Op::kSigmoid, {}}};
      head.targets.assign(dimension, binary_target(dimension));
      break;
    case Kind::kSoftmax:
    case Kind::kOneVersusAll:
      head.link = {{kind(dimension) == Kind::kSoftmax ? Op::kSoftmax : Op::kSigmoid, {}}};
      head.targets = {positions_.empty() ? numbered_classes(dimension) : classes_};
      width = head.targets[0].labels.size();
      break;
  }
  add_scale_and_bias(columns, width, head);
  schema.forests = {{Precision::kFloat64, std::vector<double>(width)}};
}

}  // namespace deepwood

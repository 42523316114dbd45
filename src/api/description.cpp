#include "src/api/description.h"

#include <algorithm>
#include <array>
#include <string>
#include <type_traits>
#include <vector>

#include "io/base/error.h"
#include "src/import/json.h"

namespace deepwood::api {
namespace {

template <class Enum>
using Names = std::array<std::string_view, static_cast<size_t>(Enum::kCount)>;

// Each in the order of its enumeration.
Names<Precision> names_of(Precision) { return {"float32", "float64"}; }
Names<Coding> names_of(Coding) { return {"number", "names", "values", "hash"}; }
Names<Unknown> names_of(Unknown) { return {"error", "missing", "other"}; }
Names<Absent> names_of(Absent) { return {"missing", "zero", "refused"}; }
Names<OffsetRule> names_of(OffsetRule) { return {"adds", "replaces_base"}; }
Names<Rule> names_of(Rule) { return {"argmax", "above", "at_least"}; }
Names<LabelType> names_of(LabelType) { return {"integer", "real", "text", "boolean"}; }
Names<When> names_of(When) { return {"always", "dense", "sparse", "float32", "float64"}; }
Names<TransformOp> names_of(TransformOp) {
  return {"add",
          "multiply",
          "divide",
          "clip",
          "log",
          "log1p",
          "above",
          "steps",
          "flush",
          "drop_zero",
          "miss_absent",
          "refuse_missing",
          "refuse_infinity",
          "replace",
          "equals",
          "look_up",
          "look_up_known",
          "hash"};
}
Names<Op> names_of(Op) {
  return {"add",      "multiply",      "average", "divide",  "sigmoid",   "exp",         "exp2",
          "softplus", "signed_square", "hinge",   "softmax", "sort",      "expectiles",  "argmax",
          "expm1",    "log",           "square",  "at_most", "normalize", "interpolate", "blend",
          "copy",     "add_column",    "keep",    "logit"};
}

void read(JsonValue json, Column& column);
void read(JsonValue json, InputRules& input);
void read(JsonValue json, Forest& forest);
void read(JsonValue json, Step& step);
void read(JsonValue json, Target& target);
void read(JsonValue json, Head& head);
void read(JsonValue json, Typing& typing);

// A part that is read later, when what it refers to is known.
using Later = std::optional<JsonValue>;
void read(JsonValue json, Later& later) { later = json; }

void read(JsonValue json, double& number) { number = json.number(); }
void read(JsonValue json, bool& flag) { flag = json.number() != 0; }
void read(JsonValue json, uint32_t& number) { number = json.integer<uint32_t>(); }
void read(JsonValue json, std::string& text) { text = json.string(); }

template <class Enum>
requires std::is_enum_v<Enum>
void read(JsonValue json, Enum& choice) {
  const Names<Enum> names = names_of(choice);
  const auto found = std::ranges::find(names, json.string());
  if (found == names.end() || found->empty()) {
    fail(ErrorKind::kBadModel, R"("{}" cannot be "{}")", json.key(), json.string());
  }
  choice = static_cast<Enum>(found - names.begin());
}

void expect(JsonValue json, JsonType type, std::string_view what) {
  if (json.type() != type) fail(ErrorKind::kBadModel, R"("{}" must be {})", json.key(), what);
}

template <class T>
void read(JsonValue json, std::vector<T>& list) {
  expect(json, JsonType::kArray, "an array");
  list.resize(json.size());
  auto next = list.begin();
  for (const JsonValue item : json) read(item, *next++);
}

void read(JsonValue json, std::vector<Property>& properties) {
  expect(json, JsonType::kObject, "an object");
  for (const JsonValue item : json) {
    std::erase_if(properties, [&](const Property& old) { return old.key == item.key(); });
    properties.push_back({std::string(item.key()), std::string(item.string())});
  }
}

template <class T>
struct Field {
  std::string_view key;
  T& value;
};
template <class T>
Field(const char*, T&) -> Field<T>;

// A misspelt key would otherwise give a model that answers, wrongly.
template <class... T>
void read_fields(JsonValue json, Field<T>... fields) {
  expect(json, JsonType::kObject, "an object");
  for (const JsonValue item : json) {
    if (!((item.key() == fields.key && (read(item, fields.value), true)) || ...)) {
      fail(ErrorKind::kBadModel, R"(the key "{}" is unknown)", item.key());
    }
  }
}

void read(JsonValue json, Column& column) {
  read_fields(json, Field{"name", column.name}, Field{"coding", column.coding},
              Field{"names", column.names}, Field{"values", column.values},
              Field{"unknown", column.unknown});
}

void read(JsonValue json, InputRules& input) {
  read_fields(json, Field{"absent", input.absent}, Field{"missing_marker", input.missing_marker},
              Field{"refuse_missing", input.refuse_missing},
              Field{"refuse_infinity", input.refuse_infinity},
              Field{"arrays_hold_codes", input.arrays_hold_codes});
}

void read(JsonValue json, Forest& forest) {
  read_fields(json, Field{"sum", forest.sum}, Field{"base", forest.base});
}

void read(JsonValue json, Step& step) {
  read_fields(json, Field{"op", step.op}, Field{"arguments", step.arguments},
              Field{"first", step.first}, Field{"count", step.count},
              Field{"in_float32", step.in_float32});
}

void read(JsonValue json, Target& target) {
  read_fields(json, Field{"rule", target.rule}, Field{"threshold", target.threshold},
              Field{"type", target.type}, Field{"labels", target.labels});
}

void read(JsonValue json, Head& head) {
  read_fields(json, Field{"arithmetic", head.arithmetic}, Field{"to_margin", head.to_margin},
              Field{"link", head.link}, Field{"targets", head.targets},
              Field{"labels_from_margins", head.labels_from_margins},
              Field{"to_label", head.to_label});
}

void read(JsonValue json, Typing& typing) {
  read_fields(json, Field{"columns", typing.columns}, Field{"earlier", typing.earlier},
              Field{"has_float32", typing.has_float32});
}

// The columns come first, and then each transform's result.
PipelineValue value_at(std::span<const PipelineValue> values, uint32_t number) {
  if (number >= values.size()) {
    fail(ErrorKind::kBadModel, "value {} is used, but there are only {} by then", number,
         values.size());
  }
  return values[number];
}

PipelineValue add_transform(JsonValue json, std::span<const PipelineValue> values,
                            Pipeline& pipeline) {
  Transform transform;
  uint32_t number = UINT32_MAX;
  std::vector<Later> arguments;
  read_fields(json, Field{"of", number}, Field{"op", transform.op}, Field{"arguments", arguments},
              Field{"typing", transform.typing},
              Field{"rounds_arguments", transform.rounds_arguments}, Field{"when", transform.when});
  const PipelineValue from = value_at(values, number);
  for (const Later& argument : arguments) {
    if (!argument) continue;
    transform.arguments.push_back(argument->type() == JsonType::kString
                                      ? pipeline.code_of(from.column, argument->string())
                                      : argument->number());
  }
  const size_t count = transform.arguments.size() / 2;
  if ((transform.op == TransformOp::kLookUp || transform.op == TransformOp::kLookUpKnown) &&
      transform.arguments.size() % 2 == 1) {
    std::vector<std::pair<double, double>> entries;
    for (size_t i = 1; i <= count; ++i) {
      entries.emplace_back(transform.arguments[i], transform.arguments[count + i]);
    }
    transform.arguments = make_look_up(transform.op, transform.arguments[0], entries).arguments;
  }
  return pipeline.add(from, std::move(transform));
}

Member read_member(JsonValue json, std::span<const PipelineValue> values) {
  Member member;
  std::vector<uint32_t> features;
  std::string sparse = "as_rows";
  read_fields(json, Field{"features", features}, Field{"sparse", sparse},
              Field{"links_scores", member.links_scores},
              Field{"links_labels", member.links_labels});
  for (const uint32_t number : features) member.features.push_back(value_at(values, number));
  if (sparse == "always") {
    member.sparse = When::kAlways;
  } else if (sparse == "never") {
    member.sparse.reset();
  } else if (sparse != "as_rows") {
    fail(ErrorKind::kBadModel, R"("sparse" cannot be "{}")", sparse);
  }
  return member;
}

WholeModel read_whole(JsonValue json, Budget& budget) {
  Schema schema;
  std::vector<Later> transforms;
  std::vector<Later> members;
  read_fields(json, Field{"keys", schema.keys}, Field{"columns", schema.columns},
              Field{"input", schema.input}, Field{"typings", schema.typings},
              Field{"transforms", transforms}, Field{"members", members},
              Field{"head", schema.head}, Field{"properties", schema.properties});
  std::vector<PipelineValue> values(schema.columns.size());
  for (uint32_t column = 0; column < values.size(); ++column) values[column].column = column;
  Pipeline pipeline(std::move(schema.columns), std::move(schema.typings), budget);
  for (const Later& item : transforms) {
    if (item) values.push_back(add_transform(*item, values, pipeline));
  }
  WholeModel whole{std::move(schema), std::move(pipeline), {}};
  for (const Later& item : members) {
    if (item) whole.members.push_back(read_member(*item, values));
  }
  return whole;
}

template <class Read>
auto read_description(std::string_view description, Budget& budget, const Read& read_root) {
  try {
    return read_root(parse_json(description, budget).root());
  } catch (const Error& error) {
    fail(error.kind(), "the model's description: {}", error.what());
  }
}

}  // namespace

std::optional<WholeModel> read_whole_model(std::string_view description, Budget& budget) {
  return read_description(description, budget, [&](JsonValue root) -> std::optional<WholeModel> {
    if (root.type() != JsonType::kObject || !root.find("members")) return std::nullopt;
    return read_whole(root, budget);
  });
}

void apply_description(std::string_view description, Budget& budget, Schema& schema) {
  read_description(description, budget, [&](JsonValue root) {
    read_fields(root, Field{"keys", schema.keys}, Field{"columns", schema.columns},
                Field{"input", schema.input}, Field{"forests", schema.forests},
                Field{"offset", schema.offset}, Field{"head", schema.head},
                Field{"properties", schema.properties});
  });
}

}  // namespace deepwood::api

#include "src/import/compose/member_rules.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "index/key.h"
#include "io/base/error.h"

namespace deepwood {
namespace {

constexpr double kNoValue = std::numeric_limits<double>::quiet_NaN();

// Whether the value still stands for the column's own text, if it has any.
bool keeps_text(const Pipeline& pipeline, PipelineValue value) {
  return std::ranges::none_of(chain_to(pipeline.transforms(), value.transform), [&](uint32_t t) {
    const TransformOp op = pipeline.transforms()[t].op;
    return op == TransformOp::kEquals || op == TransformOp::kLookUp ||
           op == TransformOp::kLookUpKnown;
  });
}

Transform look_up_categories(const Column& own, double marker, uint32_t column,
                             Pipeline& pipeline) {
  const bool is_hashed = pipeline.columns()[column].coding == Coding::kHash;
  std::vector<std::pair<double, double>> codes;
  for (const std::string& name : own.names) {
    codes.emplace_back(pipeline.code_of(column, name), codes.size());
  }
  for (const double value : own.values) {
    codes.emplace_back(is_hashed ? pipeline.code_of(column, fmt::format("{}", value)) : value,
                       codes.size());
  }
  codes.emplace_back(kNoValue, kNoValue);
  if (own.coding == Coding::kValues) codes.emplace_back(marker, kNoValue);
  return make_look_up(
      own.unknown == Unknown::kError ? TransformOp::kLookUpKnown : TransformOp::kLookUp,
      own.unknown == Unknown::kOther ? kOtherKey : kNoValue, std::move(codes));
}

}  // namespace

std::vector<Transform> rules_as_transforms(const Member& member, const Schema& own,
                                           uint32_t feature, SlotKind kind, Pipeline& pipeline) {
  const PipelineValue value = member.features[feature];
  const Column& column = own.columns[feature];
  const InputRules& rules = own.input;
  const Coding given =
      keeps_text(pipeline, value) ? pipeline.columns()[value.column].coding : Coding::kNumber;
  std::vector<Transform> steps;
  if (column.coding == Coding::kHash) {
    if (given == Coding::kNames) {
      fail(ErrorKind::kBadModel, "CatBoost reads the text of column {}, so it must be hashed",
           value.column);
    }
    if (given != Coding::kHash) steps.push_back({TransformOp::kHash});
    steps.push_back({TransformOp::kRefuseMissing});
    return steps;
  }
  if (column.coding != Coding::kNumber) {
    steps.push_back(look_up_categories(column, rules.missing_marker, value.column, pipeline));
  } else if (given != Coding::kNumber) {
    fail(ErrorKind::kUnsupported,
         "column {} holds categories for one model and numbers for another, which is not "
         "supported; give each its own copy of the column",
         value.column);
  }

  const auto typed = [&](Transform transform) {
    if (own.keys == Precision::kFloat32) transform.typing = pipeline.always_float32();
    return transform;
  };
  if (rules.absent == Absent::kMissing && member.sparse) {
    steps.push_back({.op = TransformOp::kMissAbsent, .when = *member.sparse});
  }
  if (!std::isnan(rules.missing_marker) &&
      (column.coding == Coding::kNumber || rules.absent == Absent::kMissing)) {
    steps.push_back(typed({.op = TransformOp::kReplace,
                           .arguments = {rules.missing_marker, kNoValue},
                           .rounds_arguments = true}));
  }
  const bool ignores_tiny = kind == SlotKind::kNumberOrZero;
  if (rules.tiny > 0 && (ignores_tiny || member.sparse != When::kAlways)) {
    const When when = ignores_tiny || !member.sparse ? When::kAlways : When::kDense;
    steps.push_back({.op = TransformOp::kFlush, .arguments = {rules.tiny}, .when = when});
  }
  if (rules.refuse_missing) steps.push_back({TransformOp::kRefuseMissing});
  if (rules.refuse_infinity) steps.push_back(typed({TransformOp::kRefuseInfinity}));
  return steps;
}

}  // namespace deepwood

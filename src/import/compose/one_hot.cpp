#include "src/import/compose/one_hot.h"

#include <algorithm>
#include <cmath>

#include "src/rows/transformer.h"

namespace deepwood {
namespace {

bool is_code(double x) { return x >= 0 && x < 0x1p24 && x == std::floor(x); }

bool has_table(const Transform& transform) {
  return transform.when == When::kAlways &&
         (transform.op == TransformOp::kLookUp || transform.op == TransformOp::kLookUpKnown ||
          transform.op == TransformOp::kSteps);
}

}  // namespace

std::optional<OneHot::Place> OneHot::locate(const Pipeline& pipeline, PipelineValue value) {
  const std::vector<Transform>& all = pipeline.transforms();
  for (const uint32_t t : chain_to(all, value.transform)) {
    const Transform& test = all[t];
    if (test.op == TransformOp::kEquals && test.when == When::kAlways &&
        test.after != kNoTransform && has_table(all[test.after]) && is_code(test.arguments[0])) {
      return Place{{value.column, test.after}, static_cast<uint32_t>(test.arguments[0])};
    }
  }
  return std::nullopt;
}

size_t OneHot::count_codes(const Pipeline& pipeline, PipelineValue codes) {
  const std::vector<double>& arguments = pipeline.transforms()[codes.transform].arguments;
  std::vector<double> outputs(arguments.end() - std::ssize(arguments) / 2, arguments.end());
  outputs.push_back(arguments[0]);
  const auto suits = [&](double x) {
    return x < 0 || (is_code(x) && x <= static_cast<double>(arguments.size()));
  };
  if (!std::ranges::all_of(outputs, suits)) return 0;
  return static_cast<size_t>(std::max(std::ranges::max(outputs), -1.0) + 1);
}

OneHot::OneHot(const Pipeline& pipeline, PipelineValue value, std::span<const Transform> rules,
               const Slot& slot)
    : place_(locate(pipeline, value).value_or(Place{})) {
  const std::vector<uint32_t> chain = chain_to(pipeline.transforms(), value.transform);
  std::vector<Transformer> rest;
  for (auto t = std::ranges::find(chain, place_.codes.transform) + 2; t != chain.end(); ++t) {
    rest.emplace_back(pipeline.transforms()[*t]);
  }
  for (const Transform& rule : rules) rest.emplace_back(rule);
  // Steps only ever widen a type, so those up to some point work in float32 and the rest do not.
  std::vector<uint8_t> float32(pipeline.typings().size());
  for (size_t narrow_steps = 0; narrow_steps <= rest.size(); ++narrow_steps) {
    for (const bool sparse : {false, true}) {
      std::array<double, 2> pair = {0, 1};
      for (size_t i = 0; i < rest.size(); ++i) {
        if (const uint32_t t = rest[i].transform().typing; t != kNoTyping) {
          const Typing& typing = pipeline.typings()[t];
          float32[t] = i < narrow_steps || typing == Typing{{}, {}, true} ? 1 : 0;
        }
        if (rest[i].run({sparse, float32}, pair)) {
          values_.clear();
          return;
        }
      }
      for (double& x : pair) {
        if (slot.rounding == Precision::kFloat32) x = static_cast<float>(x);
        if (slot.kind == SlotKind::kNumberOrZero && x == 0) x = std::nan("");
      }
      values_.push_back(pair);
    }
  }
}

std::optional<bool> OneHot::hot_goes_left(const SourceNode& split) const {
  const auto goes_left = [&](double x) {
    if (std::isnan(x)) return split.missing_left;
    return split.test == Test::kLess ? x < split.value : x <= split.value;
  };
  if (values_.empty() || split.test > Test::kLessOrEqual) return std::nullopt;
  const bool hot = goes_left(values_[0][1]);
  for (const auto& [if_cold, if_hot] : values_) {
    if (goes_left(if_hot) != hot || goes_left(if_cold) == hot) return std::nullopt;
  }
  return hot;
}

}  // namespace deepwood

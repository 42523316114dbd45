#include "src/import/onnx/encoders.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include "src/rows/text.h"

namespace deepwood {
namespace {

constexpr double kAbsentKey = std::numeric_limits<double>::quiet_NaN();

// A function that is constant between its edges, from pieces that do not overlap.
Transform from_pieces(double elsewhere, const std::map<double, std::pair<double, double>>& pieces) {
  std::map<double, double> values;  // from each edge on
  for (const auto& [start, piece] : pieces) {
    values[start] = piece.second;
    values[piece.first] = elsewhere;
  }
  Transform made{TransformOp::kSteps, {elsewhere}};
  for (const auto& entry : values) made.arguments.push_back(entry.first);
  for (const auto& entry : values) made.arguments.push_back(entry.second);
  return made;
}

// Truncates the numbers that become one of `keys`. All others become a fraction.
Transform truncation(std::span<const double> keys) {
  std::map<double, std::pair<double, double>> pieces;
  for (const double key : keys) {
    if (!(std::abs(key) < 0x1p52)) continue;
    const double start = key > 0 ? key : std::nextafter(key - 1, key);
    pieces[start] = {key < 0 ? std::nextafter(key, 0.0) : key + 1, key};
  }
  return from_pieces(0.5, pieces);
}

// Looks each of `from`'s features up. `keys()` reads the keys afresh.
template <class Keys>
std::vector<PipelineValue> look_up(const OnnxNode& node, OnnxTensors& tensors,
                                   const OnnxTensor& from, const Keys& keys,
                                   std::span<const double> values, TransformOp op,
                                   double otherwise) {
  std::vector<PipelineValue> found;
  for (PipelineValue feature : from.features) {
    std::vector<std::pair<double, double>> entries;
    std::optional<double> if_missing;
    std::vector<double> numbers;
    for (ListReader list = keys(); list.more();) {
      OnnxTensors::require(numbers.size() < values.size(), node);
      const double value = values[numbers.size()];
      if (from.type == OnnxType::kString) {
        // ONNX has no missing text, so converters spell it.
        const std::string text = list.text();
        if (!if_missing && means_missing(text)) if_missing = value;
        numbers.push_back(tensors.pipeline.code_of(feature.column, text));
      } else {
        numbers.push_back(list.number());
      }
      entries.emplace_back(numbers.back(), value);
    }
    OnnxTensors::require(!numbers.empty() && numbers.size() == values.size(), node);
    if (if_missing) entries.emplace_back(kAbsentKey, *if_missing);
    if (from.truncated_from)
      feature = tensors.add(feature, *from.truncated_from, truncation(numbers));
    found.push_back(
        tensors.add(feature, from.type, make_look_up(op, otherwise, std::move(entries))));
  }
  return found;
}

// The first of these attributes that the node has.
std::string_view first_present(const OnnxNode& node,
                               std::initializer_list<std::string_view> names) {
  const auto* found = std::ranges::find_if(names, [&](auto name) { return node.has(name); });
  OnnxTensors::require(found != names.end(), node);
  return *found;
}

}  // namespace

void trace_one_hot_encoder(const OnnxNode& node, OnnxTensors& tensors) {
  OnnxTensor from = tensors.input(node, 0, true);
  if (from.is_real() && !from.is_whole)
    from.truncated_from = std::exchange(from.type, OnnxType::kInt64);
  const char* name = from.type == OnnxType::kString ? "cats_strings" : "cats_int64s";
  std::vector<double> codes;
  for (ListReader list = node.list(name); list.more() && codes.size() < kMaxColumns;) {
    from.type == OnnxType::kString ? void(list.text()) : void(list.number());
    codes.push_back(static_cast<double>(codes.size()));
  }
  const TransformOp op =
      node.integer("zeros", 1) != 0 ? TransformOp::kLookUp : TransformOp::kLookUpKnown;
  OnnxTensor made{.features = {},
                  .rank = from.rank + 1,
                  .is_flat = from.features.size() == 1,
                  .is_whole = true};
  const auto keys = [&] { return node.list(name); };
  for (const PipelineValue hot : look_up(node, tensors, from, keys, codes, op, -1)) {
    for (const double code : codes) {
      made.features.push_back(tensors.add(hot, OnnxType::kInt64, {TransformOp::kEquals, {code}}));
    }
  }
  tensors.set(node, 0, std::move(made));
}

void trace_label_encoder(const OnnxNode& node, OnnxTensors& tensors) {
  if (tensors.is_constant(node, 0)) {
    // This is how a converter writes a constant text.
    OnnxTensors::require(
        tensors.numbers(tensors.constant(node, 0)) == tensors.numbers(node.list("keys_int64s")),
        node);
    ListReader values = node.list("values_strings");
    tensors.texts[node.outputs[0]] = values.text();
    return values.finish();
  }
  OnnxTensor made = tensors.input(node, 0, true);
  const bool maps = node.op == "CategoryMapper";
  OnnxTensors::require(!maps || made.type == OnnxType::kString, node);
  const std::string_view keys =
      first_present(node, {"keys_strings", "keys_int64s", "keys_floats", "cats_strings"});
  const std::string_view values =
      first_present(node, {"values_floats", "values_int64s", "cats_int64s"});
  const bool gives_floats = values == "values_floats";
  const std::vector<double> given = tensors.numbers(node.list("default_float"));
  const double otherwise = !gives_floats   ? static_cast<double>(node.integer("default_int64", -1))
                           : given.empty() ? 0
                                           : given[0];
  made.features = look_up(
      node, tensors, made, [&] { return node.list(keys); }, tensors.numbers(node.list(values)),
      TransformOp::kLookUp, otherwise);
  made.type = gives_floats ? OnnxType::kFloat : OnnxType::kInt64;
  made.is_whole = !gives_floats;
  made.truncated_from.reset();
  made.edges.clear();
  tensors.set(node, 0, std::move(made));
}

void trace_reduce_sum(const OnnxNode& node, OnnxTensors& tensors) {
  OnnxTensor made = tensors.input(node, 0);
  const std::vector<double> axes =
      tensors.numbers(node.inputs.size() > 1 ? tensors.constant(node, 1) : node.list("axes"));
  OnnxTensors::require(made.is_flat && axes.size() == 1 && node.integer("keepdims", 1) == 1 &&
                           (axes[0] == -1 || axes[0] + 1 == static_cast<double>(made.rank)),
                       node);
  const Transform* first = tensors.transform_of(made.features[0]);
  std::map<double, std::pair<double, double>> pieces;
  for (const PipelineValue feature : made.features) {
    const Transform* test = tensors.transform_of(feature);
    OnnxTensors::require(first != nullptr && test != nullptr && test->op == TransformOp::kEquals &&
                             test->after == first->after && test->arguments[0] >= 0,
                         node);
    auto& [end, count] = pieces[test->arguments[0]];
    end = test->arguments[0] + 1;
    ++count;
  }
  made.features = {tensors.add({made.features[0].column, first->after}, OnnxType::kInt64,
                               from_pieces(0, pieces))};
  made.edges.clear();
  tensors.set(node, 0, std::move(made));
}

void trace_where(const OnnxNode& node, OnnxTensors& tensors) {
  const OnnxTensor& condition = tensors.input(node, 0);
  OnnxTensor made = tensors.input(node, 2);
  const auto fill = tensors.texts.find(node.inputs[1]);
  const Transform* test = tensors.transform_of(condition.features[0]);
  PipelineValue value = made.features[0];
  OnnxTensors::require(fill != tensors.texts.end() && made.type == OnnxType::kString &&
                           made.features.size() == 1 && condition.features.size() == 1 &&
                           test != nullptr && test->op == TransformOp::kLookUp &&
                           PipelineValue{condition.features[0].column, test->after} == value &&
                           test->arguments[0] == 0,
                       node);
  const std::vector<double> table = test->arguments;
  const double code = tensors.pipeline.code_of(value.column, fill->second);
  for (size_t i = 1, count = table.size() / 2; i <= count; ++i) {
    if (table[count + i] == 0) continue;
    value = tensors.add(value, made.type, {TransformOp::kReplace, {table[i], code}});
  }
  made.features = {value};
  tensors.set(node, 0, std::move(made));
}

}  // namespace deepwood

#include "src/import/onnx/preprocessing.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "io/base/error.h"
#include "src/import/onnx/encoders.h"
#include "src/import/onnx/tensors.h"

namespace deepwood {
namespace {

constexpr auto& demand = OnnxTensors::require;
using Arguments = std::initializer_list<std::vector<double>>;

// `op` of each feature. Each of `arguments` has a number for all the features, or one for each.
void change_features(const OnnxNode& node, OnnxTensors& tensors, OnnxTensor& tensor, TransformOp op,
                     Arguments arguments = {}) {
  demand(tensor.type != OnnxType::kString, node);
  for (size_t f = 0; f < tensor.features.size(); ++f) {
    Transform transform{op};
    for (const std::vector<double>& given : arguments) {
      demand(given.size() == 1 || (given.size() == tensor.features.size() && tensor.is_flat), node);
      transform.arguments.push_back(given[given.size() == 1 ? 0 : f]);
    }
    tensor.features[f] = tensors.add(tensor.features[f], tensor.type, std::move(transform));
  }
  tensor.is_whole = tensor.is_whole && !tensor.is_real();
  tensor.edges.clear();
}

std::vector<double> negated(std::vector<double> numbers) {
  for (double& number : numbers) number = -number;
  return numbers;
}

std::vector<double> numbers_or(OnnxTensors& tensors, ListReader list, double otherwise) {
  return list.more() ? tensors.numbers(std::move(list)) : std::vector{otherwise};
}

bool is_last_axis(const OnnxNode& node, const OnnxTensor& tensor, int64_t usual) {
  const int64_t axis = node.integer("axis", usual);
  return tensor.is_flat && tensor.rank > 1 && (axis == -1 || std::cmp_equal(axis, tensor.rank - 1));
}

// A float is rounded only by the next operator that computes, or by the keys.
void convert_tensor(const OnnxNode& node, OnnxTensors& tensors, OnnxTensor& tensor, OnnxType to) {
  if (to == tensor.type) return;
  demand(tensor.type != OnnxType::kString && !tensor.truncated_from &&
             (tensor.type != OnnxType::kBool || tensor.is_whole),
         node);
  if (to == OnnxType::kDouble && tensor.type == OnnxType::kFloat) {
    change_features(node, tensors, tensor, TransformOp::kMultiply, {{1}});
  } else if (to == OnnxType::kInt64 || to == OnnxType::kInt32) {
    if (!tensor.is_whole) tensor.truncated_from = tensor.type;
  } else {
    // Only Where takes a boolean, and it tests the number that this was.
    demand(to == OnnxType::kFloat || to == OnnxType::kDouble || to == OnnxType::kBool, node);
    tensor.is_whole = tensor.is_whole && to != OnnxType::kBool;
  }
  tensor.type = to;
}

void trace_cast(const OnnxNode& node, OnnxTensors& tensors) {
  OnnxTensor made = tensors.input(node, 0, true);
  if (node.op == "Cast")
    convert_tensor(node, tensors, made, static_cast<OnnxType>(node.integer("to", 0)));
  tensors.set(node, 0, std::move(made));
}

void trace_reshape(const OnnxNode& node, OnnxTensors& tensors) {
  OnnxTensor made = tensors.input(node, 0, true);
  const auto width = static_cast<double>(made.features.size());
  std::vector<double> shape = {-1, width};
  if (node.op == "Reshape") shape = tensors.numbers(tensors.constant(node, 1));
  demand(node.integer("axis", 1) == 1 &&
             (shape == std::vector{-1.0, width} || shape == std::vector{0.0, -1.0} ||
              (width == 1 && shape == std::vector{-1.0})),
         node);
  made.rank = shape.size();
  made.is_flat = true;
  tensors.set(node, 0, std::move(made));
}

// Whether `value` is something times 0 plus 1, as a converter writes a column of ones.
bool is_ones(const OnnxTensors& tensors, PipelineValue value) {
  const Transform* sum = tensors.transform_of(value);
  if (sum == nullptr || sum->op != TransformOp::kAdd || sum->arguments[0] != 1) return false;
  const Transform* product = tensors.transform_of({value.column, sum->after});
  return product != nullptr && product->op == TransformOp::kMultiply && product->arguments[0] == 0;
}

void trace_concat(const OnnxNode& node, OnnxTensors& tensors) {
  const bool vectorizes = node.op == "FeatureVectorizer";
  const std::vector<double> widths = tensors.numbers(node.list("inputdimensions"));
  OnnxTensor made;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    OnnxTensor part = tensors.input(node, i);
    if (vectorizes) {
      demand(i < widths.size() && widths[i] == static_cast<double>(part.features.size()), node);
      convert_tensor(node, tensors, part, OnnxType::kFloat);
      part = {part.features};
    }
    demand(vectorizes || is_last_axis(node, part, 0), node);
    if (i == 0) {
      made = std::move(part);
      continue;
    }
    demand(part.type == made.type && part.rank == made.rank &&
               made.features.size() + part.features.size() < kMaxColumns,
           node);
    if (i > 1 || part.features.size() > 1 || !is_ones(tensors, part.features[0])) {
      made.edges.clear();
    }
    made.features.insert(made.features.end(), part.features.begin(), part.features.end());
    made.is_whole = made.is_whole && part.is_whole;
  }
  tensors.set(node, 0, std::move(made));
}

void trace_gather(const OnnxNode& node, OnnxTensors& tensors) {
  const OnnxTensor& from = tensors.input(node, 0, true);
  demand(node.op == "Gather" ? is_last_axis(node, from, 0) : from.is_flat && from.rank > 1, node);
  OnnxTensor made{{}, from.type, from.rank, true, from.is_whole, from.truncated_from};
  const auto width = static_cast<double>(from.features.size());
  for (const double index : tensors.numbers(tensors.constant(node, 1))) {
    demand(index >= -width && index < width, node);
    made.features.push_back(from.features[static_cast<size_t>(index < 0 ? index + width : index)]);
  }
  tensors.set(node, 0, std::move(made));
}

void trace_split(const OnnxNode& node, OnnxTensors& tensors) {
  const OnnxTensor from = tensors.input(node, 0);
  const std::vector<double> sizes =
      tensors.numbers(node.inputs.size() > 1 ? tensors.constant(node, 1) : node.list("split"));
  demand(is_last_axis(node, from, 0) && sizes.size() == node.outputs.size(), node);
  std::span<const PipelineValue> rest = from.features;
  for (size_t i = 0; i < sizes.size(); ++i) {
    demand(sizes[i] >= 1 && sizes[i] <= static_cast<double>(rest.size()), node);
    const auto part = rest.first(static_cast<size_t>(sizes[i]));
    tensors.set(node, i, {{part.begin(), part.end()}, from.type, from.rank, true, from.is_whole});
    rest = rest.subspan(part.size());
  }
}

void trace_arithmetic(const OnnxNode& node, OnnxTensors& tensors) {
  const size_t operand = tensors.is_constant(node, 0) ? 1 : 0;
  OnnxTensor made = tensors.input(node, operand);
  std::vector<double> numbers = tensors.numbers(tensors.constant(node, 1 - operand));
  demand(made.is_real() && (node.op != "Div" || operand == 0), node);
  if (node.op == "Sub" && operand == 1) {
    change_features(node, tensors, made, TransformOp::kMultiply, {{-1}});
  } else if (node.op == "Sub") {
    numbers = negated(std::move(numbers));
  }
  const TransformOp op = node.op == "Mul"   ? TransformOp::kMultiply
                         : node.op == "Div" ? TransformOp::kDivide
                                            : TransformOp::kAdd;
  change_features(node, tensors, made, op, {numbers});
  tensors.set(node, 0, std::move(made));
}

// The operators that have one input, and change each of its features.
void trace_function(const OnnxNode& node, OnnxTensors& tensors) {
  OnnxTensor made = tensors.input(node, 0);
  const auto change = [&](TransformOp op, Arguments arguments = {}) {
    change_features(node, tensors, made, op, arguments);
  };
  const auto attribute = [&](const std::string& name, double otherwise) {
    return numbers_or(tensors, node.list(name), otherwise);
  };
  const auto bound = [&](size_t input, const char* name, double otherwise) {
    const bool is_input = input < node.inputs.size() && !node.inputs[input].empty();
    return is_input ? tensors.numbers(tensors.constant(node, input)) : attribute(name, otherwise);
  };
  constexpr double kEndless = std::numeric_limits<double>::infinity();
  if (node.op == "Scaler") {
    if (!made.is_real()) convert_tensor(node, tensors, made, OnnxType::kFloat);
    change(TransformOp::kAdd, {negated(attribute("offset", 0))});
    change(TransformOp::kMultiply, {attribute("scale", 1)});
    made.type = OnnxType::kFloat;
  } else if (node.op == "Imputer") {
    const std::string type = made.is_real() ? "float" : "int64";
    change(TransformOp::kReplace, {attribute("replaced_value_" + type, 0),
                                   tensors.numbers(node.list("imputed_value_" + type + "s"))});
  } else if (node.op == "Binarizer") {
    change(TransformOp::kRefuseMissing);
    change(TransformOp::kAbove, {attribute("threshold", 0)});
    made.is_whole = true;
  } else if (node.op == "Clip") {
    change(TransformOp::kClip, {bound(1, "min", -kEndless), bound(2, "max", kEndless)});
  } else if (node.op == "IsNaN") {
    change(TransformOp::kEquals, {{std::numeric_limits<double>::quiet_NaN()}});
    made.type = OnnxType::kBool;
    made.is_whole = true;
  } else {
    demand(made.is_real(), node);
    change(TransformOp::kLog);
  }
  tensors.set(node, 0, std::move(made));
}

void trace_less(const OnnxNode& node, OnnxTensors& tensors) {
  const OnnxTensor& from = tensors.input(node, 0);
  demand(from.features.size() == 1 && from.is_real(), node);
  OnnxTensor made{{},
                  OnnxType::kBool,
                  from.rank,
                  true,
                  true,
                  {},
                  from.features[0],
                  tensors.numbers(tensors.constant(node, 1))};
  const PipelineValue opposite =
      tensors.add(made.binned, from.type, {TransformOp::kMultiply, {-1}});
  for (const double edge : made.edges) {
    made.features.push_back(tensors.add(opposite, from.type, {TransformOp::kAbove, {-edge}}));
  }
  tensors.set(node, 0, std::move(made));
}

// The first edge that a number is below, or else the column of ones: the number's bin.
void trace_arg_max(const OnnxNode& node, OnnxTensors& tensors) {
  const OnnxTensor& from = tensors.input(node, 0);
  demand(is_last_axis(node, from, 0) && node.integer("select_last_index", 0) == 0 &&
             node.integer("keepdims", 1) == 1 && !from.edges.empty() &&
             from.features.size() == from.edges.size() + 1,
         node);
  Transform bins{TransformOp::kSteps, {0}};
  bins.arguments.insert(bins.arguments.end(), from.edges.begin(), from.edges.end());
  for (size_t bin = 1; bin <= from.edges.size(); ++bin)
    bins.arguments.push_back(static_cast<double>(bin));
  bins.typing = tensors.transform_of(from.features[0])->typing;
  const PipelineValue present =
      tensors.add(from.binned, OnnxType::kDouble, {TransformOp::kRefuseMissing});
  tensors.set(node, 0,
              {{tensors.add(present, OnnxType::kDouble, std::move(bins))},
               OnnxType::kInt64,
               from.rank,
               true,
               true});
}

struct PreprocessingOperator {
  std::string_view op;
  void (*trace)(const OnnxNode&, OnnxTensors&);
};

constexpr PreprocessingOperator kPreprocessing[] = {
    {"Add", trace_arithmetic},
    {"ArgMax", trace_arg_max},
    {"ArrayFeatureExtractor", trace_gather},
    {"Binarizer", trace_function},
    {"Cast", trace_cast},
    {"CategoryMapper", trace_label_encoder},
    {"Clip", trace_function},
    {"Concat", trace_concat},
    {"Div", trace_arithmetic},
    {"FeatureVectorizer", trace_concat},
    {"Flatten", trace_reshape},
    {"Gather", trace_gather},
    {"Identity", trace_cast},
    {"Imputer", trace_function},
    {"IsNaN", trace_function},
    {"LabelEncoder", trace_label_encoder},
    {"Less", trace_less},
    {"Log", trace_function},
    {"Mul", trace_arithmetic},
    {"OneHotEncoder", trace_one_hot_encoder},
    {"ReduceSum", trace_reduce_sum},
    {"Reshape", trace_reshape},
    {"Scaler", trace_function},
    {"Split", trace_split},
    {"Sub", trace_arithmetic},
    {"Where", trace_where},
};

}  // namespace

bool is_preprocessing(std::string_view op) {
  return std::ranges::count(kPreprocessing, op, &PreprocessingOperator::op) != 0;
}

OnnxPipeline trace_preprocessing(const OnnxGraph& graph, std::span<const OnnxNode* const> nodes,
                                 const std::string& result, Budget& budget) {
  OnnxTensors tensors(graph, budget);
  for (const OnnxNode* node : nodes) {
    std::ranges::find(kPreprocessing, node->op, &PreprocessingOperator::op)->trace(*node, tensors);
  }
  const OnnxTensor& rows = tensors.named(result);
  if (rows.type == OnnxType::kString || rows.type == OnnxType::kBool || rows.truncated_from) {
    fail(ErrorKind::kUnsupported, "the trees cannot read \"{:.60}\" in its type", result);
  }
  return {std::move(tensors.pipeline), rows.features, rows.type == OnnxType::kDouble};
}

}  // namespace deepwood

#include "src/import/onnx/tensors.h"

#include <algorithm>
#include <utility>

#include "io/base/error.h"

namespace deepwood {

OnnxTensors::OnnxTensors(const OnnxGraph& graph, Budget& budget)
    : pipeline({}, {}, budget), graph_(graph), budget_(budget) {
  std::vector<Column>& columns = pipeline.columns();
  for (const OnnxInput& given : graph.inputs) {
    require_input_type(given, true);
    if (given.columns == 0 && graph.inputs.size() == 1) {
      fail(ErrorKind::kUnsupported, "a pipeline's input must state its number of columns");
    }
    // One of several inputs that has only the rows' axis is a column.
    const uint64_t width = std::max<uint64_t>(given.columns, 1);
    charge(std::min<uint64_t>(width, kMaxColumns) * (2 + sizeof(Column) / sizeof(PipelineValue)));
    OnnxTensor& tensor = tensors_[given.name] = {.features = {}, .type = given.type};
    tensor.is_whole = !tensor.is_real();
    for (uint64_t i = 0; i < width; ++i) {
      tensor.features.push_back({static_cast<uint32_t>(columns.size())});
      Column& column = columns.emplace_back();
      column.unknown = Unknown::kOther;
      if (graph.inputs.size() == 1) continue;
      column.name = width == 1 ? given.name : fmt::format("{}_{}", given.name, i);
    }
  }
}

void OnnxTensors::charge(size_t features) {
  held_ += features;
  if (held_ >= kMaxColumns) {
    fail(ErrorKind::kUnsupported, "the graph's pipeline handles more than {} values", kMaxColumns);
  }
  budget_.grow(memory_, 2 * held_ * sizeof(PipelineValue), "the ONNX graph");
}

void OnnxTensors::require(bool holds, const OnnxNode& node) {
  if (!holds) refuse_operator(node, node.inputs[0]);
}

bool OnnxTensors::is_constant(const OnnxNode& node, size_t input) const {
  return input < node.inputs.size() && graph_.constants.contains(node.inputs[input]);
}

ListReader OnnxTensors::constant(const OnnxNode& node, size_t input) const {
  require(is_constant(node, input), node);
  return {*node.file, graph_.constants.find(node.inputs[input])->second};
}

std::vector<double> OnnxTensors::numbers(ListReader list) {
  std::vector<double> all;
  for (; list.more(); all.push_back(list.number())) charge(1);
  return all;
}

const OnnxTensor& OnnxTensors::named(const std::string& name) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) {
    fail(ErrorKind::kBadModel, "\"{:.60}\" is used, but does not come from the input", name);
  }
  return found->second;
}

const OnnxTensor& OnnxTensors::input(const OnnxNode& node, size_t input, bool may_truncate) const {
  require(input < node.inputs.size() && !is_constant(node, input), node);
  const OnnxTensor& tensor = named(node.inputs[input]);
  require(may_truncate || !tensor.truncated_from, node);
  return tensor;
}

void OnnxTensors::set(const OnnxNode& node, size_t output, OnnxTensor tensor) {
  require(!tensor.features.empty(), node);
  charge(tensor.features.size() + tensor.edges.size() + 16);
  tensors_[node.outputs.at(output)] = std::move(tensor);
}

PipelineValue OnnxTensors::add(PipelineValue value, OnnxType type, Transform transform) {
  charge(1 + transform.arguments.size());
  if (type == OnnxType::kFloat) transform.typing = pipeline.always_float32();
  return pipeline.add(value, std::move(transform));
}

const Transform* OnnxTensors::transform_of(PipelineValue value) const {
  return value.transform == kNoTransform ? nullptr : &pipeline.transforms()[value.transform];
}

}  // namespace deepwood

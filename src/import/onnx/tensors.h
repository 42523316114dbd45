#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "src/import/compose/pipeline.h"
#include "src/import/onnx/graph.h"

namespace deepwood {

// One row of a tensor that comes from a graph's inputs.
struct OnnxTensor {
  std::vector<PipelineValue> features;
  OnnxType type = OnnxType::kFloat;
  size_t rank = 2;
  bool is_flat = true;    // the last axis has all the features
  bool is_whole = false;  // they are whole numbers, whatever their type
  // Set where the type is an integer's and the features are not: the truncation is still to be
  // done.
  std::optional<OnnxType> truncated_from = {};
  // Set where the features are the results of `binned < edge`, and then perhaps a constant 1.
  PipelineValue binned = {};
  std::vector<double> edges = {};

  bool is_real() const { return type == OnnxType::kFloat || type == OnnxType::kDouble; }
};

// The tensors of a graph so far, and the pipeline that makes them. The graph must outlive it.
class OnnxTensors {
 public:
  OnnxTensors(const OnnxGraph& graph, Budget& budget);

  // Throws kUnsupported, naming the node, unless `holds`.
  static void require(bool holds, const OnnxNode& node);

  bool is_constant(const OnnxNode& node, size_t input) const;
  ListReader constant(const OnnxNode& node, size_t input) const;
  std::vector<double> numbers(ListReader list);
  const OnnxTensor& named(const std::string& name) const;
  // One whose truncation is still to be done is refused, unless `may_truncate`.
  const OnnxTensor& input(const OnnxNode& node, size_t input, bool may_truncate = false) const;
  void set(const OnnxNode& node, size_t output, OnnxTensor tensor);
  // `transform` of `value`, computed in that type.
  PipelineValue add(PipelineValue value, OnnxType type, Transform transform);
  const Transform* transform_of(PipelineValue value) const;

  Pipeline pipeline;
  std::map<std::string, std::string> texts;  // the tensors that are one constant text

 private:
  void charge(size_t features);

  const OnnxGraph& graph_;
  Budget& budget_;
  Reservation memory_;
  size_t held_ = 0;
  std::map<std::string, OnnxTensor> tensors_;
};

}  // namespace deepwood

#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "src/import/compose/pipeline.h"
#include "src/import/onnx/graph.h"

namespace deepwood {

// The operators between a graph's inputs and its tree ensemble.
struct OnnxPipeline {
  Pipeline pipeline;
  std::vector<PipelineValue> features;  // the ensemble's
  bool is_double = false;               // their type; else float
};

bool is_preprocessing(std::string_view op);

// `nodes` are all that `result` comes from, in order. Throws kUnsupported, with the operator's
// name, for one that does more than change each column by itself.
OnnxPipeline trace_preprocessing(const OnnxGraph& graph, std::span<const OnnxNode* const> nodes,
                                 const std::string& result, Budget& budget);

}  // namespace deepwood

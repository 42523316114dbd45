#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "layout/model/head.h"
#include "src/import/onnx/graph.h"
#include "src/import/onnx/preprocessing.h"

namespace deepwood {

// A graph's tree ensemble, and what the operators around it come to.
struct OnnxSurroundings {
  const OnnxNode* ensemble = nullptr;
  uint64_t columns = 0;                  // 0 if the graph does not say
  Precision keys = Precision::kFloat32;  // the narrowest type that the input passes through
  Precision sums = Precision::kFloat32;  // the type in which it reaches the ensemble
  std::vector<Step> steps;               // that the ensemble's scores go through
  std::optional<OnnxPipeline> pipeline;
};

// Follows the graph from its input to its outputs. Throws kUnsupported, with the operators' names,
// if it does anything that the result cannot express.
OnnxSurroundings trace_graph(const OnnxGraph& graph, Budget& budget);

}  // namespace deepwood

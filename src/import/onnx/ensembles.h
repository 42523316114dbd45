#pragma once

#include <cstddef>
#include <string_view>

#include "src/import/onnx/graph.h"
#include "src/import/onnx/tree_converter.h"

// The trees of each operator. Where the lists hold tree after tree, as converters write them, one
// tree is in memory at a time; in any other order, all are.
namespace deepwood {

// TreeEnsembleRegressor and TreeEnsembleClassifier, whose nodes and weights carry the ids of their
// trees. The weights' lists start with `prefix`.
void read_trees_by_id(const OnnxNode& ensemble, std::string_view prefix, size_t targets,
                      OnnxTreeConverter& converter);

// TreeEnsemble, which numbers its splits and its leaves through all the trees.
void read_trees_by_root(const OnnxNode& ensemble, size_t targets, OnnxTreeConverter& converter);

}  // namespace deepwood

#pragma once

#include "src/import/onnx/tensors.h"

// The operators that match categories, and those that converters use only together with them.
namespace deepwood {

void trace_one_hot_encoder(const OnnxNode& node, OnnxTensors& tensors);
// LabelEncoder and CategoryMapper.
void trace_label_encoder(const OnnxNode& node, OnnxTensors& tensors);
// The sum of some of a one-hot encoder's outputs, which stands for infrequent categories.
void trace_reduce_sum(const OnnxNode& node, OnnxTensors& tensors);
// A text put in the place of certain others, which is an imputer.
void trace_where(const OnnxNode& node, OnnxTensors& tensors);

}  // namespace deepwood

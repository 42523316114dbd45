#pragma once

#include <cstddef>

namespace deepwood {

// Rows after the feature program. It owns nothing. One of the two strides is 1.
struct KeyBlock {
  void* keys = nullptr;   // int32_t or int64_t, as Schema::keys says
  size_t row_stride = 0;  // both count keys
  size_t slot_stride = 0;
  double* raw = nullptr;  // row after row, each with a value for every one of Schema::raw_columns
};

}  // namespace deepwood

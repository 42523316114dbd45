#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <variant>

// Views of callers' rows. They own nothing, and nothing is copied out of them but keys.
namespace deepwood {

enum class ValueType : uint8_t {
  kFloat32,
  kFloat64,
  kFloat16,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kBit,        // in a column only: booleans, packed as Arrow packs them
  kText,       // in a column only: UTF-8 in `data`, with int32_t offsets
  kLargeText,  // the same, with int64_t offsets
  kTextView,   // in a column only: `data` is an array of std::string_view
  kTextSpan,   // the same, of TextSpan
  kArrowView,  // the same, of Arrow's 16-byte views; `offsets` is the array of their buffers
  kForeign,    // in a column only: fine if no tree uses it; `data` is its type's name, in C form
};

// Text whose layout C can state. It is missing if `data` is null.
struct TextSpan {
  const char* data = nullptr;
  size_t length = 0;
};

// A plain array of numbers, whose columns are the model's, in order.
struct Matrix {
  const void* data = nullptr;
  ValueType type = ValueType::kFloat32;
  size_t columns = 0;
  ptrdiff_t row_stride = 0;  // both in bytes
  ptrdiff_t column_stride = 0;
  bool on_device = false;  // `data` is in a CUDA device's memory; only Model::predict takes that
};

// Compressed sparse rows, whose columns are the model's, in order.
struct SparseMatrix {
  const void* values = nullptr;
  ValueType type = ValueType::kFloat32;
  const void* indices = nullptr;
  const void* row_starts = nullptr;          // one more than there are rows
  ValueType index_type = ValueType::kInt32;  // of both; or kInt64
  size_t entries = 0;
  size_t columns = 0;
};

struct ColumnView {
  std::string_view name;
  ValueType type = ValueType::kFloat64;
  const void* data = nullptr;
  ptrdiff_t stride = 0;            // in bytes, for numbers and text views
  const void* offsets = nullptr;   // for text
  const uint8_t* valid = nullptr;  // a bit a row, set unless it is missing; null if none is
  size_t first_bit = 0;            // of row 0, in `valid` and in kBit data
  // If set, `data` holds positions in this column, and a negative one is missing.
  const ColumnView* dictionary = nullptr;
  size_t dictionary_size = 0;
  // The column's numbers, or its positions in the dictionary, are category codes already.
  bool holds_codes = false;
};

// A data frame. Columns match by name, or by position if either side has no names.
struct Table {
  std::span<const ColumnView> columns;
};

struct Rows {
  size_t count = 0;
  std::variant<Matrix, SparseMatrix, Table> data;
};

}  // namespace deepwood

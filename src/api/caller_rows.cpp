#include "src/api/caller_rows.h"

#include <array>
#include <cstddef>

#include "src/api/boundary.h"

namespace deepwood::api {
namespace {

static_assert(sizeof(dw_text) == sizeof(TextSpan) &&
              offsetof(dw_text, length) == offsetof(TextSpan, length));

ValueType to_type(dw_type type, dw_type last) {
  static constexpr std::array kTypes = {
      ValueType::kFloat64, ValueType::kFloat32,   ValueType::kFloat16, ValueType::kInt8,
      ValueType::kInt16,   ValueType::kInt32,     ValueType::kInt64,   ValueType::kUint8,
      ValueType::kUint16,  ValueType::kUint32,    ValueType::kUint64,  ValueType::kBit,
      ValueType::kText,    ValueType::kLargeText, ValueType::kTextSpan};
  static_assert(kTypes.size() == DW_TEXT + 1);
  check_choice(type, last, "type");
  return kTypes[type];
}

// An empty array needs no address.
const void* array_of(const void* data, size_t count, std::string_view name) {
  return count == 0 ? data : non_null(data, name);
}

Matrix to_matrix(const dw_matrix& given, size_t rows) {
  return {array_of(given.data, std::min(rows, given.columns), "data"),
          to_type(given.type, DW_UINT64), given.columns, given.row_stride, given.column_stride};
}

SparseMatrix to_sparse(const dw_csr& given, size_t rows) {
  return {array_of(given.values, given.entries, "values"),
          to_type(given.type, DW_UINT64),
          array_of(given.indices, given.entries, "indices"),
          array_of(given.row_starts, rows, "row_starts"),
          to_type(given.index_type, DW_UINT64),
          given.entries,
          given.columns};
}

}  // namespace

CallerRows::CallerRows(const dw_rows* rows) {
  const dw_rows given = read_sized(non_null(rows, "rows"), "rows");
  const bool has_arrow = given.arrow_schema != nullptr || given.arrow_array != nullptr;
  const std::array forms = {given.matrix != nullptr, given.csr != nullptr, given.columns != nullptr,
                            has_arrow};
  if (std::ranges::count(forms, true) != 1) {
    fail(ErrorKind::kInvalidArgument,
         "`rows` must set exactly one of `matrix`, `csr`, `columns` and `arrow_array`");
  }
  rows_.count = given.count;
  if (given.matrix != nullptr) {
    Matrix matrix = to_matrix(*given.matrix, given.count);
    matrix.on_device = given.on_device != 0;
    rows_.data = matrix;
  } else if (given.on_device != 0) {
    fail(ErrorKind::kInvalidArgument, "only a `matrix` can be `on_device`");
  } else if (given.csr != nullptr) {
    rows_.data = to_sparse(*given.csr, given.count);
  } else if (has_arrow) {
    columns_ = arrow_.table(*non_null(given.arrow_schema, "arrow_schema"),
                            *non_null(given.arrow_array, "arrow_array"), given.count);
    rows_.data = Table{columns_};
  } else {
    columns_.reserve(given.column_count);
    for (const dw_column& each : std::span(given.columns, given.column_count)) {
      columns_.push_back(column(each, given.count));
    }
    rows_.data = Table{columns_};
  }
}

ColumnView CallerRows::column(const dw_column& given, size_t rows) {
  ColumnView view;
  if (given.arrow_schema != nullptr || given.arrow_array != nullptr) {
    view = arrow_.column(*non_null(given.arrow_schema, "arrow_schema"),
                         *non_null(given.arrow_array, "arrow_array"), rows);
  } else {
    view.type = to_type(given.type, DW_TEXT);
    const bool has_offsets = given.type == DW_UTF8 || given.type == DW_LARGE_UTF8;
    view.data = array_of(given.data, rows, "data");
    view.stride = given.stride;
    view.offsets = array_of(given.offsets, has_offsets ? rows : 0, "offsets");
    view.valid = given.valid;
    view.first_bit = given.first_bit;
    if (given.dictionary != nullptr) {
      if (given.dictionary->dictionary != nullptr) {
        fail(ErrorKind::kInvalidArgument, "a `dictionary` has one of its own");
      }
      view.dictionary =
          &dictionaries_.emplace_back(column(*given.dictionary, given.dictionary_size));
      view.dictionary_size = given.dictionary_size;
    }
  }
  view.name = {static_cast<const char*>(array_of(given.name.data, given.name.length, "name")),
               given.name.length};
  view.holds_codes = given.holds_codes != 0;
  return view;
}

}  // namespace deepwood::api

#include "src/rows/arrow.h"

#include <algorithm>
#include <array>
#include <limits>
#include <string_view>

#include "io/base/error.h"
#include "src/rows/cells.h"
#include "src/rows/text.h"

namespace deepwood {
namespace {

struct Format {
  std::string_view code;
  ValueType type;
};

// Binary arrays are laid out as text is, and some writers store text in them.
constexpr std::array<Format, 18> kFormats = {{
    {"b", ValueType::kBit},
    {"c", ValueType::kInt8},
    {"C", ValueType::kUint8},
    {"s", ValueType::kInt16},
    {"S", ValueType::kUint16},
    {"i", ValueType::kInt32},
    {"I", ValueType::kUint32},
    {"l", ValueType::kInt64},
    {"L", ValueType::kUint64},
    {"e", ValueType::kFloat16},
    {"f", ValueType::kFloat32},
    {"g", ValueType::kFloat64},
    {"u", ValueType::kText},
    {"z", ValueType::kText},
    {"U", ValueType::kLargeText},
    {"Z", ValueType::kLargeText},
    {"vu", ValueType::kArrowView},
    {"vz", ValueType::kArrowView},
}};

constexpr double kNull = std::numeric_limits<double>::quiet_NaN();

std::string_view name_of(const ArrowSchema& schema) {
  return schema.name != nullptr ? schema.name : "";
}

void require(bool condition, const ArrowSchema& schema, std::string_view fault) {
  if (condition) return;
  fail(ErrorKind::kInvalidArgument, "the Arrow array {} {}", quoted_text(name_of(schema)), fault);
}

void check_shape(const ArrowSchema& schema, const ArrowArray& array, size_t rows) {
  // Nothing else in a released struct may be read.
  if (schema.release == nullptr || array.release == nullptr) {
    fail(ErrorKind::kInvalidArgument, "an Arrow array or schema has been released already");
  }
  require(schema.format != nullptr, schema, "has no format");
  require(array.offset >= 0 && array.length >= 0, schema, "has a negative offset or length");
  require(static_cast<size_t>(array.length) >= rows, schema, "is shorter than the count of rows");
  require((schema.dictionary == nullptr) == (array.dictionary == nullptr) &&
              schema.n_children == array.n_children,
          schema, "does not match its schema");
}

void check_length(const ArrowSchema& schema, const ArrowArray& array, size_t rows) {
  check_shape(schema, array, 0);
  if (static_cast<size_t>(array.length) == rows) return;
  fail(ErrorKind::kInvalidArgument, "the Arrow array {} has {} rows, but the count is {}",
       quoted_text(name_of(schema)), array.length, rows);
}

std::string type_name(std::string_view format) {
  const std::string_view kind = format.starts_with('t')   ? "date or time"
                                : format.starts_with('d') ? "decimal"
                                : format.starts_with('+') ? "nested"
                                                          : "unknown";
  return fmt::format("{} (Arrow format {})", kind, quoted_text(format));
}

const void* advance(const void* buffer, size_t bytes) {
  return buffer == nullptr ? nullptr : static_cast<const std::byte*>(buffer) + bytes;
}

const uint8_t* validity(const ArrowArray& array) {
  return array.null_count == 0 ? nullptr : static_cast<const uint8_t*>(array.buffers[0]);
}

void attach_buffers(const ArrowSchema& schema, const ArrowArray& array, size_t first, size_t rows,
                    ColumnView& view) {
  require(array.buffers != nullptr && array.n_buffers >= (is_text(view.type) ? 3 : 2) &&
              (rows == 0 || array.buffers[1] != nullptr),
          schema, "lacks a buffer");
  view.valid = validity(array);
  view.first_bit = first;
  if (view.type == ValueType::kText || view.type == ValueType::kLargeText) {
    view.offsets = advance(array.buffers[1], first * (view.type == ValueType::kText ? 4 : 8));
    view.data = array.buffers[2];
    return;
  }
  if (view.type == ValueType::kArrowView) {
    view.stride = 16;
    view.offsets = static_cast<const void*>(array.buffers + 2);
  } else if (view.type != ValueType::kBit) {
    view.stride = static_cast<ptrdiff_t>(number_size(view.type));
  }
  view.data = advance(array.buffers[1], first * view.stride);
}

}  // namespace

ColumnView ArrowViews::view(const ArrowSchema& schema, const ArrowArray& array, size_t first,
                            size_t rows) {
  check_shape(schema, array, first + rows);
  ColumnView result;
  result.name = name_of(schema);
  const std::string_view code = schema.format;
  if (code == "n") {
    result.data = &kNull;
    return result;
  }
  const auto* format = std::ranges::find(kFormats, code, &Format::code);
  if (format == kFormats.end()) {
    result.type = ValueType::kForeign;
    result.data = type_names_.emplace_back(type_name(code)).c_str();
    return result;
  }
  result.type = format->type;
  attach_buffers(schema, array, first + array.offset, rows, result);
  if (schema.dictionary != nullptr) {
    require(schema.dictionary->dictionary == nullptr, schema, "has a dictionary of dictionaries");
    result.dictionary_size = std::max<int64_t>(array.dictionary->length, 0);
    result.dictionary = &dictionaries_.emplace_back(
        view(*schema.dictionary, *array.dictionary, 0, result.dictionary_size));
  }
  return result;
}

ColumnView ArrowViews::column(const ArrowSchema& schema, const ArrowArray& array, size_t rows) {
  check_length(schema, array, rows);
  return view(schema, array, 0, rows);
}

std::vector<ColumnView> ArrowViews::table(const ArrowSchema& schema, const ArrowArray& array,
                                          size_t rows) {
  check_length(schema, array, rows);
  require(std::string_view(schema.format) == "+s", schema, "is no struct array or record batch");
  const bool has_nulls = array.n_buffers > 0 && array.buffers != nullptr && validity(array);
  for (size_t row = 0; has_nulls && row < rows; ++row) {
    require(bit_at(validity(array), array.offset + row), schema,
            "has a row that is null as a whole");
  }
  std::vector<ColumnView> columns;
  for (int64_t child = 0; child < schema.n_children; ++child) {
    require(schema.children != nullptr && schema.children[child] != nullptr &&
                array.children != nullptr && array.children[child] != nullptr,
            schema, "lacks a child");
    columns.push_back(view(*schema.children[child], *array.children[child], array.offset, rows));
  }
  return columns;
}

}  // namespace deepwood

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/base/error.h"
#include "src/rows/column_names.h"
#include "src/rows/text.h"
#include "tools/serve/call.h"

namespace deepwood::serve {
namespace {

// Gathers rows of JSON values: numbers in a matrix, and categories as text beside it.
class RecordTable {
 public:
  // With `as_array`, every column takes numbers, which mean what they do in the framework's arrays.
  RecordTable(Call& call, bool as_array)
      : call_(call),
        schema_(call.schema()),
        width_(schema_.columns.size()),
        as_array_(as_array),
        numbers_(call.allocate<double>(call.rows.count * width_)) {
    const auto stride = static_cast<ptrdiff_t>(width_ * sizeof(double));
    if (as_array) {
      call.rows.data = Matrix{numbers_.data(), ValueType::kFloat64, width_, stride, sizeof(double)};
      return;
    }
    call.exchange.memory.take(width_, sizeof(ColumnView));
    call.columns.resize(width_);
    texts_ = call.allocate<std::span<TextSpan>>(width_);
    for (size_t column = 0; column < width_; ++column) {
      if (takes_numbers(column)) {
        call.columns[column] = {{}, ValueType::kFloat64, numbers_.data() + column, stride};
      } else {
        texts_[column] = call.allocate<TextSpan>(call.rows.count);
        call.columns[column] = {{}, ValueType::kTextSpan, texts_[column].data(), sizeof(TextSpan)};
      }
    }
    call.rows.data = Table{call.columns};
  }

  void add_record(size_t row, const JsonValue& record) {
    values_.clear();
    for (const JsonValue value : record) values_.push_back(value);
    if (positions_.empty() || !std::ranges::equal(values_, keys_, {}, &JsonValue::key)) {
      keys_.clear();
      for (const JsonValue& value : values_) keys_.push_back(value.key());
      call_.model.columns().match(keys_, positions_);
    }
    for (size_t column = 0; column < width_; ++column) {
      set(row, column, values_[positions_[column]]);
    }
  }

  void add_array(size_t row, const JsonValue& array) {
    if (array.size() != width_) {
      fail(ErrorKind::kBadRows, "it has {} values, but the model takes {}", array.size(), width_);
    }
    size_t column = 0;
    for (const JsonValue value : array) set(row, column++, value);
  }

 private:
  bool takes_numbers(size_t column) const {
    return as_array_ || schema_.columns[column].coding == Coding::kNumber;
  }

  void set(size_t row, size_t column, const JsonValue& value) {
    if (value.type() == JsonType::kArray || value.type() == JsonType::kObject) {
      refuse(column, "an array or an object is not a value");
    }
    if (value.type() == JsonType::kNumber && std::isnan(value.number())) {
      refuse(column, "NaN is not JSON; write null for a missing value");
    }
    if (takes_numbers(column)) {
      numbers_[row * width_ + column] = to_number(column, value);
    } else if (value.type() == JsonType::kNull) {
      texts_[column][row] = {};
    } else {
      const std::string_view text = to_category(column, value);
      texts_[column][row] = {text.empty() ? "" : text.data(), text.size()};
    }
  }

  double to_number(size_t column, const JsonValue& value) const {
    if (value.type() == JsonType::kNull) return std::nan("");
    if (value.type() != JsonType::kString) return value.number();
    refuse(column, quoted_text(value.string()) +
                       (schema_.columns[column].coding == Coding::kNumber
                            ? " is text; write a number without quotes, or null if it is missing"
                            : " is text, but an array holds codes; send records instead"));
  }

  std::string_view to_category(size_t column, const JsonValue& value) const {
    if (value.type() == JsonType::kBoolean) return value.number() != 0 ? "True" : "False";
    if (value.type() == JsonType::kString) {
      if (!call_.model.columns().reads_as_missing(column, value.string())) return value.string();
      refuse(column, quoted_text(value.string()) +
                         " is no trained category; write null for a missing value");
    }
    const double number = value.number();
    const Coding coding = schema_.columns[column].coding;
    if (coding != Coding::kValues && std::abs(number) >= 0x1p53) {
      refuse(column, "so large a number loses digits; write the category in quotes");
    }
    if (coding == Coding::kHash && number != std::floor(number)) {
      refuse(column, fmt::format("{} is no category: those are text or integers", number));
    }
    return call_.keep(fmt::format("{}", number + 0.0));  // which turns -0 into 0
  }

  [[noreturn]] void refuse(size_t column, std::string_view cause) const {
    fail(ErrorKind::kBadRows, "{}: {}", describe_column(schema_, column), cause);
  }

  Call& call_;
  const Schema& schema_;
  size_t width_;
  bool as_array_;
  std::span<double> numbers_;
  std::span<std::span<TextSpan>> texts_;  // by column
  // Of the latest record.
  std::vector<JsonValue> values_;
  std::vector<std::string_view> keys_;
  std::vector<uint32_t> positions_;
};

}  // namespace

void read_records(Call& call, const JsonValue& rows) {
  if (rows.type() != JsonType::kObject && rows.type() != JsonType::kArray) {
    fail(ErrorKind::kBadRows, "the body must be a record, or an array of records or of arrays");
  }
  const JsonType first =
      rows.type() == JsonType::kArray && rows.size() > 0 ? rows.at(0).type() : JsonType::kObject;
  const bool single =
      rows.type() == JsonType::kObject || (first != JsonType::kObject && first != JsonType::kArray);
  const JsonType kind = single ? rows.type() : first;
  call.set_row_count(single ? 1 : rows.size());

  const RecordColumns& columns = call.model.columns();
  RecordTable table(
      call, columns.all_numbers() || (kind == JsonType::kArray && columns.arrays_hold_codes()));
  size_t count = 0;
  const auto add = [&](const JsonValue& row) {
    try {
      if (row.type() != kind) fail(ErrorKind::kBadRows, "rows must be all records or all arrays");
      kind == JsonType::kObject ? table.add_record(count, row) : table.add_array(count, row);
      ++count;
    } catch (const Error& error) {
      throw BadRow(count, error.what());
    }
  };
  if (single) return add(rows);
  for (const JsonValue row : rows) add(row);
}

}  // namespace deepwood::serve

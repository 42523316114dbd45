#include "src/rows/files/csv_cells.h"

#include <cmath>

#include "io/base/error.h"
#include "src/rows/column_names.h"
#include "src/rows/files/printable.h"
#include "src/rows/text.h"

namespace deepwood {
namespace {

[[noreturn]] void refuse(const Schema& schema, size_t column, std::string_view cell,
                         std::string_view cause) {
  fail(ErrorKind::kBadRows, "{}: {} {}", describe_column(schema, column), quoted_text(cell), cause);
}

}  // namespace

double CsvCells::unusual_number(size_t column, std::string_view cell) const {
  if (const std::optional<double> value = parse_number(cell, decimal_mark)) return *value;
  const char other_mark = decimal_mark == '.' ? ',' : '.';
  if (!parse_number(cell, other_mark)) refuse(schema, column, cell, "is not a number");
  refuse(schema, column, cell,
         fmt::format("is not a number, since the decimal mark is '{}'; remove thousands "
                     "separators, or give --decimal {}",
                     decimal_mark, other_mark));
}

double CsvCells::code(size_t column, std::string_view cell) const {
  if (!categories.is_code(column, cell, decimal_mark)) {
    const bool is_word = !parse_number(cell, decimal_mark);
    if (is_word || (form_is_assumed && categories.is_trained(column, cell, decimal_mark))) {
      refuse(schema, column, cell,
             "is not a category's code, which is how this file is being read; if it holds the "
             "categories themselves, give --categories values");
    }
  }
  return number(column, cell);
}

std::string_view CsvCells::unusual_category(size_t column, std::string_view cell) const {
  if (!is_ascii(cell) && !decode_utf8(cell)) {
    refuse(schema, column, cell, "is not UTF-8; save the file as UTF-8");
  }
  if (schema.columns[column].coding == Coding::kHash) return categories.to_hash(column, cell);
  if (form_is_assumed && schema.input.arrays_hold_codes && !categories.has_numbers(column) &&
      categories.is_code(column, cell, decimal_mark)) {
    refuse(schema, column, cell,
           "is no trained category, but could be the code of one; give --categories codes or "
           "--categories values");
  }
  return cell;
}

double CsvCells::offset(std::string_view name, std::string_view cell) const {
  const std::optional<double> value = parse_number(cell, decimal_mark);
  if (!value || !std::isfinite(*value)) {
    fail(ErrorKind::kBadRows, "column {}: the offset {} is not a finite number", quoted_text(name),
         quoted_text(cell));
  }
  return *value;
}

}  // namespace deepwood

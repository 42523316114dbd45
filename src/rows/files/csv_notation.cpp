#include "src/rows/files/csv_notation.h"

#include <algorithm>

#include "io/base/error.h"
#include "src/rows/column_names.h"
#include "src/rows/files/numbers.h"
#include "src/rows/text.h"

namespace deepwood {
namespace {

// Calls visit(row, column, cell) until it returns false. Ragged rows are the parser's to report.
template <class Visit>
void for_each_cell(std::span<const Record> rows, const CsvLayout& layout, Visit visit) {
  CellPreview preview;
  for (const Record& row : rows) {
    const auto cells = preview.split(row, layout.delimiter, layout.width);
    if (cells.size() != layout.width) continue;
    for (size_t column = 0; column < layout.columns.size(); ++column) {
      const uint32_t cell = layout.columns[column];
      if (cell != kAbsentColumn && !visit(row, column, trimmed(cells[cell]))) return;
    }
    for (const uint32_t cell : layout.offsets) {
      if (!visit(row, layout.columns.size(), trimmed(cells[cell]))) return;
    }
  }
}

// Of a number with one mark, such as 1,234 but not 0,234 or 1,23.
bool could_group_thousands(std::string_view number, char mark) {
  if (number.starts_with('-') || number.starts_with('+')) number.remove_prefix(1);
  const size_t at = number.find(mark);
  return at >= 1 && at <= 3 && number[0] != '0' && number.size() == at + 4 &&
         number.find_first_of("eE") == number.npos;
}

}  // namespace

char find_decimal_mark(std::span<const Record> rows, const CsvLayout& layout, const Schema& schema,
                       const std::string& file) {
  const std::string_view all = text_of(rows);
  if (all.find('.') == all.npos && all.find(',') == all.npos) return '\0';

  char found = '\0';
  char usual = '\0';
  std::string doubt;
  for_each_cell(rows, layout, [&](const Record& row, size_t column, std::string_view cell) {
    if (column < schema.columns.size() && holds_text(schema.columns[column])) return true;
    const size_t at = cell.find_first_of(".,");
    if (at == cell.npos || !parse_number(cell, cell[at])) return true;
    if (!could_group_thousands(cell, cell[at])) {
      found = cell[at];
    } else if (cell[at] == '.' && layout.delimiter != ';') {
      usual = '.';  // the programs that group thousands with points separate with semicolons
    } else if (doubt.empty()) {
      doubt = fmt::format("line {}: the mark in {}", row.line, quoted_text(cell));
    }
    return found == '\0';
  });
  if (found == '\0' && !doubt.empty()) {
    fail(ErrorKind::kBadRows,
         "{}, {} could be a decimal mark or separate thousands; give --decimal, and write numbers "
         "without separators",
         file, doubt);
  }
  return found != '\0' ? found : usual;
}

bool rows_hold_codes(std::span<const Record> rows, const CsvLayout& layout, const Schema& schema,
                     const CsvCategories& categories, char decimal_mark) {
  ptrdiff_t lead = 0;
  for_each_cell(rows, layout, [&](const Record&, size_t column, std::string_view cell) {
    if (column == schema.columns.size() || !has_codes(schema.columns[column])) return true;
    const bool is_word = holds_text(schema.columns[column]) && !parse_number(cell, decimal_mark);
    lead += categories.is_code(column, cell, decimal_mark);
    lead -= is_word || categories.is_trained(column, cell, decimal_mark);
    return true;
  });
  return lead >= 0;
}

}  // namespace deepwood

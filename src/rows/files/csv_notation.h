#pragma once

#include <span>
#include <string>

#include "src/rows/files/csv_categories.h"
#include "src/rows/files/csv_layout.h"
#include "src/rows/files/records.h"
#include "src/rows/files/row_reader.h"

// What a CSV file's rows reveal of how its values are written.
namespace deepwood {

// The decimal mark that the numbers in `rows` use, or '\0' if none has one. Throws if the only
// marks could as well separate thousands.
char find_decimal_mark(std::span<const Record> rows, const CsvLayout& layout, const Schema& schema,
                       const std::string& file);

// For a file with no header: whether its categorical columns hold codes, as a plain array's would.
// They do unless more cells can only be categories than can only be codes.
bool rows_hold_codes(std::span<const Record> rows, const CsvLayout& layout, const Schema& schema,
                     const CsvCategories& categories, char decimal_mark);

}  // namespace deepwood

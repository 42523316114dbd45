#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "src/rows/files/csv_categories.h"
#include "src/rows/files/input_window.h"
#include "src/rows/files/records.h"
#include "src/rows/files/row_reader.h"

namespace deepwood {

// Which cell of a row holds what.
struct CsvLayout {
  CsvLayout(char delimiter, size_t width) : delimiter(delimiter), width(width) {}

  char delimiter;
  size_t width;  // cells in every row
  bool has_header = false;
  bool ends_in_delimiter = false;  // the last cell is no column, and must be empty
  bool has_other_columns = false;  // named ones that the model does not take
  std::vector<uint32_t> columns;   // for each of the model's: its cell, or kAbsentColumn
  std::vector<uint32_t> kept;
  std::vector<uint32_t> offsets;
};

// Settles the layout from the opening lines, as the ones that suit the model's columns. Consumes
// any title and header, and leaves `scanner` ready for the first row. Throws where nothing suits,
// or the lines could be read in two ways.
CsvLayout read_csv_layout(InputWindow& input, const ReadSetting& setting,
                          const CsvCategories& categories, RecordScanner& scanner);

}  // namespace deepwood

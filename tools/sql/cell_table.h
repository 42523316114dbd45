#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "src/api/deepwood.hpp"
#include "tools/sql/sqlite.h"

namespace deepwood::sql {

// Copies of SQL values, column by column, as the library takes them. In SQLite any cell may have
// any type, so a column holds doubles until its first text, and from then on text.
class CellTable {
 public:
  // Empties it, and gives it that many columns, which are the model's, in order.
  void reset(size_t columns);

  // A null pointer is missing, as NULL is.
  void add(size_t column, sqlite3_value* value);
  void end_row() { ++rows_; }

  size_t rows() const { return rows_; }
  size_t bytes() const { return rows_ * columns_.size() * sizeof(double) + text_bytes_; }
  // Valid until the table changes.
  dw_rows view(size_t first, size_t count);

 private:
  struct Column {
    std::vector<double> numbers;  // NaN if missing
    std::string text;
    std::vector<int64_t> offsets;  // empty until it holds text
    std::vector<uint8_t> valid;

    void add_number(double number);
    void add_text(std::string_view cell, bool is_valid);
    void turn_to_text();
  };

  std::vector<Column> columns_;
  std::vector<dw_column> views_;
  size_t rows_ = 0;
  size_t text_bytes_ = 0;
};

}  // namespace deepwood::sql

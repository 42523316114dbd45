#pragma once

#include <cstddef>
#include <string_view>

#include "layout/model/schema.h"
#include "src/rows/files/csv_categories.h"
#include "src/rows/files/numbers.h"

namespace deepwood {

inline bool is_ascii(std::string_view text) {
  unsigned char bits = 0;
  for (const char c : text) bits |= c;
  return bits < 0x80;
}

// Turns one cell into the value of one of the model's columns. Each reader throws kBadRows with the
// column and the cause, for its caller to add the line.
struct CsvCells {
  const Schema& schema;
  const CsvCategories& categories;
  char decimal_mark = '.';
  // Nobody said whether categories are codes, so a cell that suits only the other form is an error.
  bool form_is_assumed = true;

  double number(size_t column, std::string_view cell) const {
    double value = 0;
    return parse_plain_number(cell, decimal_mark, value) ? value : unusual_number(column, cell);
  }
  double code(size_t column, std::string_view cell) const;
  // `in_ascii`: the caller knows that the cell is.
  std::string_view category(size_t column, std::string_view cell, bool in_ascii) const {
    const bool is_word = in_ascii && !cell.empty() && cell.front() >= 'A' && cell.back() > ' ';
    return is_word ? cell : unusual_category(column, cell);
  }
  double offset(std::string_view name, std::string_view cell) const;

 private:
  double unusual_number(size_t column, std::string_view cell) const;
  std::string_view unusual_category(size_t column, std::string_view cell) const;
};

}  // namespace deepwood

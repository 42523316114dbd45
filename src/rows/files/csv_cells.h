#pragma once

#include <cstddef>
#include <string_view>

#include "layout/model/schema.h"
#include "src/rows/files/csv_categories.h"
#include "src/rows/files/numbers.h"

namespace deepwood {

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
  std::string_view category(size_t column, std::string_view cell) const;
  double offset(std::string_view name, std::string_view cell) const;

 private:
  double unusual_number(size_t column, std::string_view cell) const;
};

}  // namespace deepwood

#include "tools/sql/cell_table.h"

#include <array>
#include <charconv>
#include <cmath>

namespace deepwood::sql {
namespace {

// Whether a double holds this and no neighbour of it, which matters if it names a category.
bool is_exact(int64_t integer) {
  constexpr int64_t kLimit = int64_t{1} << 53;
  return -kLimit < integer && integer < kLimit;
}

}  // namespace

void CellTable::Column::add_text(std::string_view cell, bool is_valid) {
  const size_t row = offsets.size() - 1;
  if (row % 8 == 0) valid.push_back(0);
  if (is_valid) valid.back() |= 1U << (row % 8);
  text += cell;
  offsets.push_back(static_cast<int64_t>(text.size()));
}

void CellTable::Column::add_number(double number) {
  if (offsets.empty()) return numbers.push_back(number);
  if (std::isnan(number)) return add_text({}, false);
  // The library reads these digits back exactly, and spells a whole category as they do.
  std::array<char, 32> digits;
  char* last = digits.data() + digits.size();
  const bool whole = std::abs(number) < 0x1p63 && number == std::trunc(number);
  const char* end = whole ? std::to_chars(digits.data(), last, static_cast<int64_t>(number)).ptr
                          : std::to_chars(digits.data(), last, number).ptr;
  add_text({digits.data(), static_cast<size_t>(end - digits.data())}, true);
}

void CellTable::Column::turn_to_text() {
  offsets.push_back(0);
  for (const double number : numbers) add_number(number);
}

void CellTable::reset(size_t columns) {
  columns_.resize(columns);
  for (Column& column : columns_) {
    column.numbers.clear();
    column.text.clear();
    column.offsets.clear();
    column.valid.clear();
  }
  rows_ = text_bytes_ = 0;
}

void CellTable::add(size_t column, sqlite3_value* value) {
  Column& into = columns_[column];
  switch (value == nullptr ? SQLITE_NULL : sqlite3_value_type(value)) {
    case SQLITE_NULL:
      return into.add_number(NAN);
    case SQLITE_FLOAT:
      return into.add_number(sqlite3_value_double(value));
    case SQLITE_INTEGER:
      if (const int64_t integer = sqlite3_value_int64(value); is_exact(integer)) {
        return into.add_number(static_cast<double>(integer));
      }
      [[fallthrough]];
    default:
      if (into.offsets.empty()) into.turn_to_text();
      const std::string_view cell = bytes_of(value);
      text_bytes_ += cell.size();
      into.add_text(cell, true);
  }
}

dw_rows CellTable::view(size_t first, size_t count) {
  views_.clear();
  for (const Column& column : columns_) {
    dw_column& view = views_.emplace_back();
    if (column.offsets.empty()) {
      view.type = DW_FLOAT64;
      view.data = column.numbers.data() + first;
      view.stride = sizeof(double);
    } else {
      view.type = DW_LARGE_UTF8;
      view.data = column.text.data();
      view.offsets = column.offsets.data() + first;
      view.valid = column.valid.data();
      view.first_bit = first;
    }
  }
  auto rows = dw::sized<dw_rows>();
  rows.count = count;
  rows.columns = views_.data();
  rows.column_count = views_.size();
  return rows;
}

}  // namespace deepwood::sql

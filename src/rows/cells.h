#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "src/rows/rows.h"

// Reads the cells of a column, whatever their type and alignment. It knows no model.
namespace deepwood {

template <class T>
[[gnu::always_inline]] inline T load_at(const void* data, ptrdiff_t offset) {
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(data) + offset, sizeof value);
  return value;
}

inline bool is_real(ValueType type) { return type <= ValueType::kFloat64; }
inline bool is_number(ValueType type) { return type <= ValueType::kUint64; }
inline bool is_integer(ValueType type) { return type >= ValueType::kInt8 && is_number(type); }
inline bool is_text(ValueType type) { return type > ValueType::kBit && type < ValueType::kForeign; }

// In bytes, of a type for which `is_number` holds.
size_t number_size(ValueType type);

inline bool bit_at(const void* bits, size_t index) {
  return ((static_cast<const uint8_t*>(bits)[index / 8] >> (index % 8)) & 1) != 0;
}

inline bool is_valid(const ColumnView& view, size_t row) {
  return view.valid == nullptr || bit_at(view.valid, view.first_bit + row);
}

// Numbers or bits, valid or not. With `as_float`, integers are rounded to float32, in one step.
void read_numbers(const ColumnView& view, size_t first, size_t count, bool as_float, double* out);

// Integers, valid or not. One that int64_t cannot hold becomes its maximum.
void read_positions(const ColumnView& view, size_t first, size_t count, int64_t* out);

// Sets `out[i]` to `missing` wherever row `first + i` is not valid.
void mark_invalid(const ColumnView& view, size_t first, size_t count, double missing, double* out);

// Of a text column; nothing if the cell is missing.
std::optional<std::string_view> text_at(const ColumnView& view, size_t row);

// A valid cell of any type as text, integers exactly. A position must be in its dictionary.
std::string cell_text(const ColumnView& view, size_t row);

}  // namespace deepwood

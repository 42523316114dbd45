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

[[noreturn]] void refuse_offsets(int64_t begin, int64_t end);

// Of a text column: work(text_of), where text_of(row) is a valid row's text, or perhaps an optional
// one. So a loop in `work` is compiled for each form of column.
template <class Work>
auto with_texts(const ColumnView& view, const Work& work) {
  const auto* data = static_cast<const char*>(view.data);
  const void* offsets = view.offsets;
  const ptrdiff_t stride = view.stride;
  const auto between_offsets = [&]<class Offset>(Offset) {
    return work([=](size_t row) {
      const auto begin = load_at<Offset>(offsets, row * sizeof(Offset));
      const auto end = load_at<Offset>(offsets, (row + 1) * sizeof(Offset));
      if (begin < 0 || end < begin) refuse_offsets(begin, end);
      return std::string_view(data + begin, static_cast<size_t>(end - begin));
    });
  };
  switch (view.type) {
    case ValueType::kText:
      return between_offsets(int32_t{});
    case ValueType::kLargeText:
      return between_offsets(int64_t{});
    case ValueType::kTextView:
      return work(
          [=](size_t row) { return load_at<std::string_view>(data, ptrdiff_t(row) * stride); });
    case ValueType::kArrowView:
      // A length, then up to 12 bytes of text, or else a prefix, a buffer and an offset.
      return work([=](size_t row) {
        const char* entry = data + ptrdiff_t(row) * stride;
        const auto length = load_at<uint32_t>(entry, 0);
        if (length <= 12) return std::string_view(entry + 4, length);
        const auto* buffer =
            load_at<const char*>(offsets, load_at<uint32_t>(entry, 8) * sizeof(char*));
        return std::string_view(buffer + load_at<uint32_t>(entry, 12), length);
      });
    default:
      return work([=](size_t row) -> std::optional<std::string_view> {
        const auto span = load_at<TextSpan>(data, ptrdiff_t(row) * stride);
        if (span.data == nullptr) return std::nullopt;
        return std::string_view(span.data, span.length);
      });
  }
}

// Of a text column; nothing if the cell is missing.
std::optional<std::string_view> text_at(const ColumnView& view, size_t row);

// A valid cell of any type as text, integers exactly. A position must be in its dictionary.
std::string cell_text(const ColumnView& view, size_t row);

}  // namespace deepwood

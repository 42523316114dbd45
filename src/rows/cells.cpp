#include "src/rows/cells.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <type_traits>

#include "io/base/error.h"

namespace deepwood {
namespace {

struct Half {
  uint16_t bits;

  // The scale moves the exponent to a float's bias, and makes subnormal values normal.
  explicit operator float() const {
    const uint32_t magnitude = uint32_t{bits & 0x7fffU} << 13;
    const float value = (bits & 0x7c00) == 0x7c00 ? std::bit_cast<float>(magnitude | 0x7f800000)
                                                  : std::bit_cast<float>(magnitude) * 0x1p112F;
    return (bits & 0x8000) != 0 ? -value : value;
  }
};

template <class Visitor>
auto visit_number(ValueType type, const Visitor& visit) {
  // clang-format off
  switch (type) {
    case ValueType::kFloat32: return visit(float{});
    case ValueType::kFloat16: return visit(Half{});
    case ValueType::kInt8: return visit(int8_t{});
    case ValueType::kInt16: return visit(int16_t{});
    case ValueType::kInt32: return visit(int32_t{});
    case ValueType::kInt64: return visit(int64_t{});
    case ValueType::kUint8: return visit(uint8_t{});
    case ValueType::kUint16: return visit(uint16_t{});
    case ValueType::kUint32: return visit(uint32_t{});
    case ValueType::kUint64: return visit(uint64_t{});
    default: return visit(double{});
  }
  // clang-format on
}

template <class T>
T cell(const ColumnView& view, size_t row) {
  return load_at<T>(view.data, static_cast<ptrdiff_t>(row) * view.stride);
}

template <class T, class Out, class Convert>
void read_cells(const ColumnView& view, size_t first, size_t count, Out* out, Convert convert) {
  const auto read = [&](auto stride) {
    const auto* data = static_cast<const std::byte*>(view.data) + ptrdiff_t(first) * stride;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i) out[i] = convert(load_at<T>(data, ptrdiff_t(i) * stride));
  };
  // A constant stride lets the loop be vectorised.
  if (view.stride == sizeof(T)) return read(std::integral_constant<ptrdiff_t, sizeof(T)>{});
  read(view.stride);
}

}  // namespace

size_t number_size(ValueType type) {
  return visit_number(type, [](auto value) { return sizeof value; });
}

void read_numbers(const ColumnView& view, size_t first, size_t count, bool as_float, double* out) {
  if (view.type == ValueType::kBit) {
    for (size_t i = 0; i < count; ++i) out[i] = bit_at(view.data, view.first_bit + first + i);
    return;
  }
  visit_number(view.type, [&]<class T>(T) {
    if constexpr (sizeof(T) >= 4) {
      if (!as_float || !std::is_integral_v<T>) {
        return read_cells<T>(view, first, count, out, [](T x) { return static_cast<double>(x); });
      }
    }
    read_cells<T>(view, first, count, out, [](T x) { return static_cast<float>(x); });
  });
}

void read_positions(const ColumnView& view, size_t first, size_t count, int64_t* out) {
  visit_number(view.type, [&]<class T>(T) {
    if constexpr (std::is_same_v<T, uint64_t>) {
      read_cells<T>(view, first, count, out, [](T x) { return std::min<T>(x, INT64_MAX); });
    } else if constexpr (std::is_integral_v<T>) {
      read_cells<T>(view, first, count, out, [](T x) { return int64_t{x}; });
    }
  });
}

void mark_invalid(const ColumnView& view, size_t first, size_t count, double missing, double* out) {
  if (view.valid == nullptr) return;
  for (size_t i = 0; i < count;) {
    const size_t bit = view.first_bit + first + i;
    const size_t run = std::min(8 - bit % 8, count - i);
    unsigned invalid = (~unsigned{view.valid[bit / 8]} >> (bit % 8)) & ((1U << run) - 1);
    for (; invalid != 0; invalid &= invalid - 1) out[i + std::countr_zero(invalid)] = missing;
    i += run;
  }
}

void refuse_offsets(int64_t begin, int64_t end) {
  fail(ErrorKind::kBadRows, "a text column's offsets run from {} to {}", begin, end);
}

std::optional<std::string_view> text_at(const ColumnView& view, size_t row) {
  if (!is_valid(view, row)) return std::nullopt;
  return with_texts(
      view, [row](auto text_of) -> std::optional<std::string_view> { return text_of(row); });
}

std::string cell_text(const ColumnView& view, size_t row) {
  if (view.dictionary != nullptr) {
    int64_t position = 0;
    read_positions(view, row, 1, &position);
    return cell_text(*view.dictionary, position);
  }
  if (is_text(view.type)) return std::string(text_at(view, row).value_or(""));
  if (view.type == ValueType::kBit) {
    return bit_at(view.data, view.first_bit + row) ? "True" : "False";
  }
  return visit_number(view.type, [&]<class T>(T) {
    if constexpr (std::is_same_v<T, Half>) {
      return fmt::format("{}", static_cast<float>(cell<T>(view, row)));
    } else {
      return fmt::format("{}", cell<T>(view, row));
    }
  });
}

}  // namespace deepwood

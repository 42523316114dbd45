#include "src/rows/key_kernels.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "index/key.h"
#include "io/base/vectors.h"
#include "src/rows/cells.h"

namespace deepwood {
namespace {

// Does for a vector what to_key does for a value, and applies the rules. Vectors go by reference,
// since the baseline's calling convention has no wide ones.
template <class In, class Key, size_t kBytes>
class Converter {
 public:
  DEEPWOOD_INLINE explicit Converter(const KeyRules& rules)
      : marker_(Keys{} + static_cast<Key>(rules.marker)),
        tiny_(Keys{} + static_cast<Key>(rules.tiny)),
        refused_key_(Keys{} + (rules.refuse_missing ? kMissingKey<Key> : kNoKey)),
        refused_magnitude_(Keys{} + (rules.refuse_infinity ? kInfinity : kNoKey)),
        has_marker_(rules.marker != kMissingKey<Key>),
        refuses_(rules.refuse_missing || rules.refuse_infinity) {}

  // keys[i] is the key of the value at data + offset(i).
  template <class Offset>
  DEEPWOOD_INLINE void gather(const std::byte* data, const Offset& offset, size_t count,
                              Key* keys) {
    if (count < kLanes) {
      // Spare lanes repeat the last value, so that they refuse nothing new.
      Key few[kLanes];
      gather_one(
          data, [&](size_t i) DEEPWOOD_INLINE { return offset(std::min(i, count - 1)); }, 0, few,
          kEachLane);
      for (size_t i = 0; i < kLanes; ++i) keys[std::min(i, count - 1)] = few[i];
      return;
    }
    for (size_t i = 0; i + kLanes < count; i += kLanes)
      gather_one(data, offset, i, keys, kEachLane);
    gather_one(data, offset, count - kLanes, keys, kEachLane);
  }

  DEEPWOOD_INLINE void run(const std::byte* data, ptrdiff_t stride, size_t count, Key* keys) {
    const auto offset = [stride](size_t i) DEEPWOOD_INLINE { return ptrdiff_t(i) * stride; };
    if (count == 1)
      return gather(
          data, [](size_t) DEEPWOOD_INLINE { return 0; }, 1, keys);
    size_t i = 0;
    if (stride == sizeof(In)) {
      for (; i + kLanes <= count; i += kLanes) {
        Values values;
        std::memcpy(&values, data + i * sizeof(In), sizeof values);
        convert(values, keys + i);
      }
    } else {
      for (; i + kLanes <= count; i += kLanes) {
        gather_one(data + offset(i), offset, 0, keys + i, kEachLane);
      }
    }
    if (i < count) gather(data + offset(i), offset, std::min(count - i, kLanes - 1), keys + i);
  }

  DEEPWOOD_INLINE bool any_refused() const {
    if (!refuses_) return false;
    Key any = 0;
    for (size_t lane = 0; lane < kLanes; ++lane) any |= refused_[lane];
    return any != 0;
  }

 private:
  using Real = RealOf<Key>;
  static constexpr size_t kLanes = kBytes / sizeof(Key);
  static constexpr auto kEachLane = std::make_index_sequence<kLanes>{};
  static constexpr Key kInfinity = to_key(std::numeric_limits<Real>::infinity());
  static constexpr Key kNoKey = std::numeric_limits<Key>::min();
  using Values = typename VectorOf<In, kLanes>::Type;
  using Reals = typename VectorOf<Real, kLanes>::Type;
  using Keys = typename VectorOf<Key, kLanes>::Type;

  // Loads inserted lane by lane are about as fast as a transpose, and read only the used columns.
  template <class Offset, size_t... kLane>
  DEEPWOOD_INLINE void gather_one(const std::byte* data, const Offset& offset, size_t i, Key* keys,
                                  std::index_sequence<kLane...> /*lanes*/) {
    const Values values = {load_at<In>(data, offset(i + kLane))...};
    convert(values, keys + i);
  }

  DEEPWOOD_INLINE void convert(const Values& values, Key* out) {
    const auto bits = __builtin_bit_cast(Keys, __builtin_convertvector(values, Reals));
    const Keys magnitude = bits & kMissingKey<Key>;
    const Keys negative = bits < 0;
    Keys keys = (magnitude ^ negative) - negative;
    Keys missing = magnitude > kInfinity;
    if (has_marker_) missing |= keys == marker_;
    keys &= magnitude > tiny_;
    keys = (keys & ~missing) | (missing & kMissingKey<Key>);
    if (refuses_) refused_ |= (keys == refused_key_) | (magnitude == refused_magnitude_);
    std::memcpy(out, &keys, sizeof keys);
  }

  const Keys marker_;
  const Keys tiny_;
  const Keys refused_key_;
  const Keys refused_magnitude_;
  Keys refused_{};
  const bool has_marker_;
  const bool refuses_;
};

template <class In, class Key>
bool convert_column(const KeyRules& rules, const std::byte* data, ptrdiff_t stride, size_t count,
                    Key* keys) {
  return with_vectors([&](auto bytes) DEEPWOOD_INLINE {
    Converter<In, Key, bytes> converter(rules);
    converter.run(data, stride, count, keys);
    return converter.any_refused();
  });
}

// Wide rows are read out of order, which no processor foresees. This asks for the next ones in
// order, a few cache lines at a time.
class ReadAhead {
 public:
  // `steps` calls of `step` cover `rows` rows.
  ReadAhead(const Matrix& matrix, size_t slots, size_t rows, size_t steps) {
    const size_t row_bytes = matrix.columns * matrix.column_stride;
    const bool is_packed = matrix.row_stride == 0 || matrix.row_stride == ptrdiff_t(row_bytes);
    if (is_packed && row_bytes > 2 * kLine && row_bytes <= slots * kLine) {
      lines_ = (rows * row_bytes / kLine + steps) / steps;
    }
  }

  DEEPWOOD_INLINE void start(const std::byte* rows) { next_ = reinterpret_cast<uintptr_t>(rows); }
  // Past the last row it asks for what may not exist, which is harmless.
  DEEPWOOD_INLINE void step() {
    for (size_t line = 0; line < lines_; ++line, next_ += kLine) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      __builtin_prefetch(reinterpret_cast<const void*>(next_), 0, 2);
    }
  }

 private:
  static constexpr size_t kLine = 64;
  size_t lines_ = 0;
  uintptr_t next_ = 0;
};

template <class In, class Key, class Stride>
bool convert_by_row(const KeyRules& rules, const Matrix& matrix, Stride column_stride, size_t count,
                    std::span<const uint32_t> columns, const KeyBlock& block) {
  return with_vectors([&](auto bytes) DEEPWOOD_INLINE {
    Converter<In, Key, bytes> converter(rules);
    // Copies, since a store of keys might otherwise change them, for all that the compiler knows.
    const auto offset = [column = columns.data(), column_stride](size_t slot)
                            DEEPWOOD_INLINE { return ptrdiff_t{column[slot]} * column_stride; };
    const auto* data = static_cast<const std::byte*>(matrix.data);
    auto* keys = static_cast<Key*>(block.keys);
    const ptrdiff_t row_stride = matrix.row_stride;
    const size_t key_stride = block.row_stride;
    const size_t slots = columns.size();
    constexpr size_t kPiece = 32;
    if (slots < 2 * kPiece) {
      for (size_t row = 0, rows = count; row < rows; ++row) {
        converter.gather(data + ptrdiff_t(row) * row_stride, offset, slots,
                         keys + row * key_stride);
      }
      return converter.any_refused();
    }
    ReadAhead ahead(matrix, slots, 1, slots / kPiece);
    ahead.start(data);
    for (size_t step = 0; step < slots / kPiece; ++step) ahead.step();
    for (size_t row = 0; row < count; ++row, data += row_stride, keys += key_stride) {
      ahead.start(data + row_stride);
      for (size_t done = 0; done < slots; done += kPiece) {
        const size_t first = std::min(done, slots - kPiece);
        if (row + 1 < count) ahead.step();
        converter.gather(
            data, [&](size_t i) DEEPWOOD_INLINE { return offset(first + i); }, kPiece,
            keys + first);
      }
    }
    return converter.any_refused();
  });
}

template <class In, class Key>
bool convert_by_slot(const KeyRules& rules, const Matrix& matrix, size_t count,
                     const SlotColumns& slots, const KeyBlock& block) {
  // A tile's cache lines stay in L1 while their columns are taken, one after another.
  const size_t row_bytes = std::abs(matrix.row_stride);
  const size_t tile = row_bytes <= 64 ? count : row_bytes <= 512 ? 64 : row_bytes <= 8192 ? 32 : 16;
  const size_t used = std::max<size_t>(slots.slots_by_column.size(), 1);
  return with_vectors([&](auto bytes) DEEPWOOD_INLINE {
    Converter<In, Key, bytes> converter(rules);
    const ptrdiff_t row_stride = matrix.row_stride;
    ReadAhead ahead(matrix, used, tile, used);
    for (size_t row = 0; row < count; row += tile) {
      const auto* data = static_cast<const std::byte*>(matrix.data) + ptrdiff_t(row) * row_stride;
      ahead.start(data + ptrdiff_t(tile) * row_stride);
      Key* keys = static_cast<Key*>(block.keys) + row;
      const size_t rows = std::min(tile, count - row);
      for (const uint32_t slot : slots.slots_by_column) {
        ahead.step();
        converter.run(data + ptrdiff_t{slots.column_of_slot[slot]} * matrix.column_stride,
                      row_stride, rows, keys + slot * block.slot_stride);
      }
    }
    return converter.any_refused();
  });
}

template <class In, class Key>
bool convert_matrix(const KeyRules& rules, const Matrix& matrix, size_t count,
                    const SlotColumns& slots, const KeyBlock& block) {
  if (block.slot_stride != 1 || (block.row_stride == 1 && count > 1)) {
    return convert_by_slot<In, Key>(rules, matrix, count, slots, block);
  }
  const auto by_row = [&](auto stride) {
    return convert_by_row<In, Key>(rules, matrix, stride, count, slots.column_of_slot, block);
  };
  return matrix.column_stride == sizeof(In) ? by_row(Constant<sizeof(In)>{})
                                            : by_row(matrix.column_stride);
}

template <class Key, class Function>
void transform_keys(Key* keys, size_t stride, size_t count, const Function& function) {
  if (stride != 1 || count == 1) {
    for (size_t i = 0; i < count; ++i) keys[i * stride] = function(keys[i * stride]);
    return;
  }
  with_vectors([=](auto /*bytes*/) DEEPWOOD_INLINE {
    Key* const run = keys;
    const Function apply = function;
    for (size_t i = 0, size = count; i < size; ++i) run[i] = apply(run[i]);
  });
}

// A code is a number from `least` up to, but not including, `limit`, truncated.
template <class Key>
void keys_to_codes(Key* keys, size_t stride, size_t count, Key least, Key limit) {
  transform_keys(keys, stride, count, [=](Key key) DEEPWOOD_INLINE {
    const Key inside = -static_cast<Key>((key >= least) & (key < limit));
    const Key positive = -static_cast<Key>(key > 0);
    const Key code = static_cast<int32_t>(__builtin_bit_cast(RealOf<Key>, key & inside & positive));
    return key == kMissingKey<Key> ? key : code | ~inside;
  });
  static_assert(kOtherKey == ~0);
}

int64_t key_of(double value, Precision keys) {
  return keys == Precision::kFloat32 ? to_key(static_cast<float>(value)) : to_key(value);
}

}  // namespace

KeyRules::KeyRules(const InputRules& input, Precision keys)
    : marker(key_of(input.missing_marker, keys)),
      tiny(input.tiny > 0 ? key_of(input.tiny, keys) : 0),
      refuse_missing(input.refuse_missing),
      refuse_infinity(input.refuse_infinity) {}

template <class Key>
bool column_keys(const KeyRules& rules, ValueType type, const void* data, ptrdiff_t stride,
                 size_t count, Key* keys) {
  const auto* bytes = static_cast<const std::byte*>(data);
  return type == ValueType::kFloat32 ? convert_column<float>(rules, bytes, stride, count, keys)
                                     : convert_column<double>(rules, bytes, stride, count, keys);
}

template <class Key>
bool matrix_keys(const KeyRules& rules, const Matrix& matrix, size_t first, size_t count,
                 const SlotColumns& slots, const KeyBlock& block) {
  if (slots.column_of_slot.empty()) return false;
  Matrix rest = matrix;
  rest.data = static_cast<const std::byte*>(matrix.data) + ptrdiff_t(first) * matrix.row_stride;
  return matrix.type == ValueType::kFloat32
             ? convert_matrix<float, Key>(rules, rest, count, slots, block)
             : convert_matrix<double, Key>(rules, rest, count, slots, block);
}

template <class Key>
void finish_keys(const KeyRules& rules, SlotKind kind, Key* keys, size_t stride, size_t count) {
  using Real = RealOf<Key>;
  if (kind == SlotKind::kCategory) {
    keys_to_codes<Key>(keys, stride, count, 0, to_key(Real{0x1p24}));
  } else if (kind == SlotKind::kTruncatedCategory) {
    keys_to_codes<Key>(keys, stride, count, to_key(Real{-1}) + 1, to_key(Real{0x1p31}));
  } else {
    const auto tiny = static_cast<Key>(rules.tiny);
    transform_keys(keys, stride, count, [=](Key key) DEEPWOOD_INLINE {
      return ((key >= -tiny) & (key <= tiny)) ? kMissingKey<Key> : key;
    });
  }
}

template bool column_keys(const KeyRules&, ValueType, const void*, ptrdiff_t, size_t, int32_t*);
template bool column_keys(const KeyRules&, ValueType, const void*, ptrdiff_t, size_t, int64_t*);
template bool matrix_keys<int32_t>(const KeyRules&, const Matrix&, size_t, size_t,
                                   const SlotColumns&, const KeyBlock&);
template bool matrix_keys<int64_t>(const KeyRules&, const Matrix&, size_t, size_t,
                                   const SlotColumns&, const KeyBlock&);
template void finish_keys(const KeyRules&, SlotKind, int32_t*, size_t, size_t);
template void finish_keys(const KeyRules&, SlotKind, int64_t*, size_t, size_t);

}  // namespace deepwood

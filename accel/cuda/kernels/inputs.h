#pragma once

#include <limits>

#include "accel/cuda/kernels/thread.h"
#include "index/key.h"

// Kernels that make on the device what would otherwise cross the bus.
namespace deepwood::gpu {

struct SlotRule {
  uint32_t column;
  SlotKind kind;
};

// The feature program, for slots that take a matrix's numbers as they are. A thread for each key.
template <class Key>
struct MakeKeys {
  using Real = RealOf<Key>;

  const void* values;
  Precision type;
  size_t row_stride;  // both count values
  size_t column_stride;
  size_t rows;
  uint32_t slots;
  const SlotRule* rules;
  Real marker;  // NaN if there is none
  Real tiny;
  bool refuse_missing;
  bool refuse_infinity;
  Key* keys;          // row after row
  uint32_t* refused;  // set if any row is bad

  size_t blocks() const { return blocks_for(rows * slots); }
  static size_t shared_bytes() { return 0; }

  DEEPWOOD_ANYWHERE void run(const Thread& thread) const {
    const size_t row = thread.in_grid() / slots;
    if (row >= rows) return;
    const SlotRule rule = rules[thread.in_grid() - row * slots];
    const size_t at = row * row_stride + rule.column * column_stride;
    Real value = type == Precision::kFloat32
                     ? static_cast<Real>(static_cast<const float*>(values)[at])
                     : static_cast<Real>(static_cast<const double*>(values)[at]);
    const Real magnitude = value < 0 ? -value : value;
    const bool missing = to_key(value) == kMissingKey<Key> || value == marker;
    const bool infinite = magnitude > std::numeric_limits<Real>::max();
    if ((refuse_missing && missing) || (refuse_infinity && infinite)) *refused = 1;
    if (magnitude <= tiny) value = 0;
    keys[thread.in_grid()] = missing ? kMissingKey<Key> : key_of(value, rule.kind);
  }

  DEEPWOOD_ANYWHERE static Key key_of(Real value, SlotKind kind) {
    if (kind == SlotKind::kNumber) return to_key(value);
    if (kind == SlotKind::kNumberOrZero) return value == 0 ? kMissingKey<Key> : to_key(value);
    const bool has_code = kind == SlotKind::kCategory ? value >= 0 && value < Real{0x1p24}
                                                      : value > -1 && value < Real{0x1p31};
    return has_code ? static_cast<int32_t>(value) : kOtherKey;
  }
};

struct SumStart {
  double base;
  Precision precision;
};

// A thread for each row.
struct StartSums {
  const SumStart* starts;
  uint32_t count;
  size_t rows;
  Sums sums;

  size_t blocks() const { return blocks_for(rows); }
  static size_t shared_bytes() { return 0; }

  DEEPWOOD_ANYWHERE void run(const Thread& thread) const {
    const size_t row = thread.in_grid();
    for (uint32_t sum = 0; sum < count && row < rows; ++sum) {
      if (starts[sum].precision == Precision::kFloat32) {
        sum_of<float>(sums, sum, row) = static_cast<float>(starts[sum].base);
      } else {
        sum_of<double>(sums, sum, row) = starts[sum].base;
      }
    }
  }
};

}  // namespace deepwood::gpu

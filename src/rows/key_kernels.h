#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "layout/model/key_block.h"
#include "layout/model/schema.h"
#include "src/rows/rows.h"

// The vector loops that turn numbers into keys. Every slot first gets the key of its number, which
// is one loop for a whole matrix; slots of other kinds are then finished in place. Key is int32_t
// or int64_t.
namespace deepwood {

// InputRules, as keys of the model's width.
struct KeyRules {
  KeyRules(const InputRules& input, Precision keys);

  int64_t marker;  // the missing key, if there is none
  int64_t tiny;
  bool refuse_missing;
  bool refuse_infinity;
};

struct SlotColumns {
  std::span<const uint32_t> column_of_slot;
  std::span<const uint32_t> slots_by_column;
};

// These take float32 or float64, and return whether the rules refuse any of the keys.
template <class Key>
bool column_keys(const KeyRules& rules, ValueType type, const void* data, ptrdiff_t stride,
                 size_t count, Key* keys);
template <class Key>
bool matrix_keys(const KeyRules& rules, const Matrix& matrix, size_t first, size_t count,
                 const SlotColumns& slots, const KeyBlock& block);

// Turns the keys of numbers into those of a kNumberOrZero, kCategory or kTruncatedCategory slot.
template <class Key>
void finish_keys(const KeyRules& rules, SlotKind kind, Key* keys, size_t stride, size_t count);

}  // namespace deepwood

#pragma once

#include <optional>

#include "accel/cpu/bitsliced.h"

// What the bit-sliced kernel does with each tree, and what that costs.
namespace deepwood {

inline constexpr size_t kMaxTests = size_t{1} << 25;  // so that a row set's offset fits 32 bits
inline constexpr size_t kLeastEntries = 16;

// The form that a tree takes, and what that costs.
struct SlicedShape {
  TreeForm form;
  uint32_t bits;
  size_t tests;
  double cycles;  // for a tile, less the look-ups

  size_t entries() const { return size_t{1} << bits; }
};

// Nothing if the tree is too large.
std::optional<SlicedShape> sliced_shape(size_t splits, size_t depth, bool symmetric);
// Whether permutes read a table of that size.
bool permutes(const Isa& isa, const Destination& to, size_t entries);
bool may_be_dense(const Isa& isa, const Destination& to, size_t entries, size_t leaves);
double look_up_cycles(const Isa& isa, const Destination& to, size_t entries);
// The widest models fill only part of a tile, so that its keys stay in the cache.
size_t tile_rows_for(const Schema& schema);
// `cycles` are a full tile's, of which about a quarter do not depend on its rows.
Cost sliced_cost(const Isa& isa, const Schema& schema, double cycles);

}  // namespace deepwood

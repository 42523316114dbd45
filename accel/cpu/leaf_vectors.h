#pragma once

#include <algorithm>
#include <cstring>
#include <utility>

#include "accel/kernel.h"
#include "io/base/vectors.h"

// Vector leaves whose values lie side by side, padded to whole pieces, so that one addition serves
// several sums.
namespace deepwood {

inline constexpr size_t kLeafPieceBytes = 32;

[[gnu::always_inline]] inline bool lies_side_by_side(const Destination& to) {
  return to.width >= 3;
}

// Values from one leaf to the next.
inline size_t padded_width(const Destination& to) {
  const size_t piece = kLeafPieceBytes / (to.precision == Precision::kFloat32 ? 4 : 8);
  return lies_side_by_side(to) ? (to.width + piece - 1) / piece * piece : to.width;
}

// Adds leaf_of(t) of each of `trees` tables, which have `leaves` leaves each, to one row's sums.
template <class Real, size_t kPieces = 2, class LeafOf>
[[gnu::always_inline]] inline void add_leaf_vectors(const Destination& to, const Real* tables,
                                                    size_t trees, size_t leaves,
                                                    const LeafOf& leaf_of, const Sums& sums,
                                                    size_t row, size_t first = 0) {
  constexpr size_t kPiece = kLeafPieceBytes / sizeof(Real);
  using Piece = typename VectorOf<Real, kPiece>::Type;
  const size_t width = to.width;
  const size_t stride = (width + kPiece - 1) / kPiece * kPiece;
  for (; first + kPieces * kPiece <= stride; first += kPieces * kPiece) {
    // Spare lanes go through the last sum, which its own lane then overwrites.
    const auto sum_of = [&](size_t lane) -> Real& {
      return sums.column<Real>(to.sum + std::min(first + lane, width - 1))[row];
    };
    Piece held[kPieces];
    [&]<size_t... kLane>(std::index_sequence<kLane...>) DEEPWOOD_INLINE {
      for (size_t p = 0; p < kPieces; ++p) held[p] = Piece{sum_of(p * kPiece + kLane)...};
    }
    (std::make_index_sequence<kPiece>());
    const Real* table = tables + first;
#pragma GCC unroll 4
    for (size_t t = 0; t < trees; ++t, table += leaves * stride) {
      const Real* values = table + leaf_of(t) * stride;
#pragma GCC unroll 2
      for (size_t p = 0; p < kPieces; ++p) {
        Piece piece;
        std::memcpy(&piece, values + p * kPiece, sizeof piece);
        held[p] += piece;
      }
    }
#pragma GCC unroll 16
    for (size_t i = 1; i <= kPieces * kPiece; ++i) {
      const size_t lane = kPieces * kPiece - i;
      sum_of(lane) = held[lane / kPiece][lane % kPiece];
    }
  }
  if constexpr (kPieces > 1)
    add_leaf_vectors<Real, 1>(to, tables, trees, leaves, leaf_of, sums, row, first);
}

}  // namespace deepwood

#pragma once

#include <xsimd/xsimd.hpp>

#include "accel/cpu/bitsliced.h"

namespace deepwood {

// Looks up a register of leaf numbers in a table that permutes can read. The values come in as many
// registers as a value has bytes, in the order in which `load` gives the same rows.
template <class Ops>
class LeafTables {
 public:
  using Byte = xsimd::batch<uint8_t, typename Ops::Arch>;
  template <class Real>
  using Reals = xsimd::batch<Real, typename Ops::Arch>;

  // Calls work(entries), with a constant for the least table that has room.
  template <class Real, size_t kEntries = 16, class Work>
  [[gnu::always_inline]] static void with_entries(size_t entries, Work work) {
    constexpr size_t kMost = sizeof(Real) == 4 ? Ops::kFloatTable : Ops::kDoubleTable;
    if constexpr (kEntries < kMost) {
      if (entries > kEntries) return with_entries<Real, 2 * kEntries>(entries, work);
    }
    if constexpr (kEntries <= kMost) work(std::integral_constant<size_t, kEntries>());
  }

  template <class Real>
  [[gnu::always_inline]] static Reals<Real> load(const Real* rows, size_t q) {
    return __builtin_bit_cast(Reals<Real>,
                              Ops::load_runs(rows + q * 16 / sizeof(Real), 16 * sizeof(Real)));
  }
  template <class Real>
  [[gnu::always_inline]] static void store(Reals<Real> values, Real* rows, size_t q) {
    Ops::store_runs(__builtin_bit_cast(Byte, values), rows + q * 16 / sizeof(Real),
                    16 * sizeof(Real));
  }

  template <size_t kEntries, class Real>
  [[gnu::always_inline]] static void look_up(Byte numbers, const std::byte* entries,
                                             Reals<Real>* values) {
    constexpr size_t kSize = sizeof(Real);
    const auto* table = reinterpret_cast<const uint8_t*>(entries);
    Byte found[kSize];
    if constexpr (piece_size(kEntries, Ops::kWordTable) == 1) {
      const typename Ops::template Index<kEntries> index(numbers);
      interleave<kSize, 1>([&](size_t b) { return index.look_up(table + b * kEntries); }, 0, found);
    } else {
      using Words = xsimd::batch<int32_t, typename Ops::Arch>;
#pragma GCC unroll 4
      for (size_t run = 0; run < 4; ++run) {
        const Words index = Ops::widen_run(numbers, run);
        const auto plane = [&](size_t b) {
          const auto* words = reinterpret_cast<const int32_t*>(table + b * kEntries);
          return __builtin_bit_cast(Byte, Ops::template pick<kEntries>(words, index));
        };
        interleave<kSize, 4>(plane, 0, found + run * kSize / 4);
      }
    }
#pragma GCC unroll 8
    for (size_t q = 0; q < kSize; ++q) values[q] = __builtin_bit_cast(Reals<Real>, found[q]);
  }

 private:
  // From a register for each piece of the values to registers of whole values. Every 16 bytes of
  // out[q] hold the q-th run of rows from the same 16 bytes of the input.
  template <size_t kSize, size_t kPiece, class Plane>
  [[gnu::always_inline]] static void interleave(Plane plane, size_t first, Byte* out) {
    if constexpr (kSize == kPiece) {
      out[0] = plane(first);
    } else {
      Byte low[kSize / kPiece / 2];
      Byte high[kSize / kPiece / 2];
      interleave<kSize / 2, kPiece>(plane, first, low);
      interleave<kSize / 2, kPiece>(plane, first + kSize / 2, high);
#pragma GCC unroll 4
      for (size_t i = 0; i < kSize / kPiece / 2; ++i) {
        Ops::template zip<kSize / 2>(low[i], high[i], out[2 * i], out[2 * i + 1]);
      }
    }
  }
};

}  // namespace deepwood

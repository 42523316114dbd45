#pragma once

#include <cstring>

#include "accel/cpu/linear_leaves.h"
#include "accel/cpu/simd/half_spaces.h"
#include "accel/cpu/simd/leaf_numbers.h"
#include "accel/leaves.h"
#include "layout/format/bytes.h"

namespace deepwood {

template <class Ops, class Key>
class TileScorer {
 public:
  static void score(const BitslicedProgram<Key>& program, const KeyBlock& block, size_t rows,
                    const Sums& sums, std::byte* scratch) {
    auto* low = reinterpret_cast<uint8_t*>(scratch);
    std::byte* work = scratch + kNumberBytes;
    std::byte* sets = work + program.work_sets * kRowSetBytes;
    HalfSpaces<Ops, Key>::build(program, block, sets, work);
    RowSet<typename Ops::Arch>::all().store(work);
    RowSet<typename Ops::Arch>::none().store(work + kRowSetBytes);

    const SlicedTree* trees = program.trees.data();
    for (const SlicedGroup& group : program.groups) {
      const bool wide = group.entries > 256;
      for (size_t t = 0; t < group.trees; ++t) {
        uint8_t* numbers = low + t * kTileRows;
        LeafNumbers<Ops>::find(trees[t], program.tests.data(), program.boundaries.data(), sets,
                               work, numbers, wide ? numbers + kHigh : nullptr);
      }
      with_real(group.to.precision, [&]<class Real>(Real) {
        const std::byte* tables = program.tables + group.first_byte;
        if (group.to.leaf_kind == LeafKind::kLinear) {
          return add_linear(program, group, trees, low, block, rows,
                            sums.column<Real>(group.to.sum));
        }
        for (size_t k = 0; k < group.to.width; ++k) {
          Real* out = sums.column<Real>(group.to.sum + k);
          if (group.permutes) {
            add_by_permutes<Real, 16>(group, tables, low, rows, out);
          } else {
            (wide ? add_by_loads<Real, true> : add_by_loads<Real, false>)(group, tables, low, rows,
                                                                          out);
          }
          tables += size_t{group.trees} * group.entries * sizeof(Real);
        }
      });
      trees += group.trees;
    }
  }

 private:
  using Byte = xsimd::batch<uint8_t, typename Ops::Arch>;
  static constexpr size_t kHigh = kNumberBytes / 2;

  // Left alone, compilers build vectors from the loads, which is slower.
  template <class Real>
  [[gnu::always_inline]] static void keep_scalar([[maybe_unused]] Real& value) {
#if defined(__x86_64__)
    asm("" : "+x"(value));
#endif
  }

  // Eight rows' sums stay in registers through a few trees, whose tables fit the first-level cache.
  template <class Real, bool kWide>
  [[gnu::noinline]] static void add_by_loads(const SlicedGroup& group, const std::byte* tables,
                                             const uint8_t* numbers, size_t rows, Real* out) {
    const size_t entries = group.entries;
    const size_t together = entries * sizeof(Real) > 1024 ? kGroupTrees / 2 : kGroupTrees;
    for (size_t first = 0; first < group.trees; first += together) {
      const size_t count = std::min<size_t>(together, group.trees - first);
      for (size_t r = 0; r < rows; r += 8) {
        Real sum[8];
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; ++i) sum[i] = out[r + i];
        const Real* table = reinterpret_cast<const Real*>(tables) + first * entries;
        const uint8_t* number = numbers + first * kTileRows + r;
        for (size_t t = 0; t < count; ++t, table += entries, number += kTileRows) {
          // Half of the numbers come from one load, so that loads and arithmetic share the work.
          const auto four = load<uint32_t>(reinterpret_cast<const std::byte*>(number));
#pragma GCC unroll 8
          for (size_t i = 0; i < 8; ++i) {
            const size_t low = i < 4 ? four >> 8 * i & 0xFF : number[i];
            sum[i] += table[kWide ? low | size_t{number[kHigh + i]} << 8 : low];
            keep_scalar(sum[i]);
          }
        }
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; ++i) out[r + i] = sum[i];
      }
    }
  }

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

  template <size_t kEntries, size_t kSize, size_t kPiece>
  [[gnu::always_inline]] static void look_up(Byte numbers, const uint8_t* table, Byte* values) {
    if constexpr (kPiece == 1) {
      const typename Ops::template Index<kEntries> index(numbers);
      interleave<kSize, 1>([&](size_t b) { return index.look_up(table + b * kEntries); }, 0,
                           values);
    } else {
      using Words = xsimd::batch<int32_t, typename Ops::Arch>;
#pragma GCC unroll 4
      for (size_t run = 0; run < 4; ++run) {
        const Words index = Ops::widen_run(numbers, run);
        const auto plane = [&](size_t b) {
          const auto* words = reinterpret_cast<const int32_t*>(table + b * kEntries);
          return __builtin_bit_cast(Byte, Ops::template pick<kEntries>(words, index));
        };
        interleave<kSize, 4>(plane, 0, values + run * kSize / 4);
      }
    }
  }

  template <class Real, size_t kEntries>
  [[gnu::noinline]] static void add_by_permutes(const SlicedGroup& group, const std::byte* tables,
                                                const uint8_t* numbers, size_t rows, Real* out) {
    constexpr size_t kSize = sizeof(Real);
    constexpr size_t kMost = kSize == 4 ? Ops::kFloatTable : Ops::kDoubleTable;
    if constexpr (kEntries < kMost) {
      if (group.entries > kEntries) {
        return add_by_permutes<Real, 2 * kEntries>(group, tables, numbers, rows, out);
      }
    }
    if constexpr (kEntries <= kMost) {
      using Reals = xsimd::batch<Real, typename Ops::Arch>;
      constexpr size_t kPiece = piece_size(kEntries, Ops::kWordTable);
      for (size_t r = 0; r < rows; r += Byte::size) {
        Reals sum[kSize];
#pragma GCC unroll 8
        for (size_t q = 0; q < kSize; ++q) {
          sum[q] = __builtin_bit_cast(Reals, Ops::load_runs(out + r + q * 16 / kSize, 16 * kSize));
        }
        const auto* table = reinterpret_cast<const uint8_t*>(tables);
        for (size_t t = 0; t < group.trees; ++t, table += kEntries * kSize) {
          Byte values[kSize];
          look_up<kEntries, kSize, kPiece>(Byte::load_aligned(numbers + t * kTileRows + r), table,
                                           values);
#pragma GCC unroll 8
          for (size_t q = 0; q < kSize; ++q) sum[q] += __builtin_bit_cast(Reals, values[q]);
        }
#pragma GCC unroll 8
        for (size_t q = 0; q < kSize; ++q) {
          Ops::store_runs(__builtin_bit_cast(Byte, sum[q]), out + r + q * 16 / kSize, 16 * kSize);
        }
      }
    }
  }

  template <class Real>
  static void add_linear(const BitslicedProgram<Key>& program, const SlicedGroup& group,
                         const SlicedTree* trees, const uint8_t* numbers, const KeyBlock& block,
                         size_t rows, Real* out) {
    const Term* terms = program.terms.data();
    const size_t raw_count = program.raw_count;
    const size_t high_scale = group.entries > 256 ? 256 : 0;
    const std::byte* table = program.tables + group.first_byte;
    for (size_t t = 0; t < group.trees; ++t) {
      const auto weight = static_cast<Real>(trees[t].weight);
      const double* raw = block.raw;
      for (size_t r = 0; r < rows; ++r, raw += raw_count) {
        const auto leaf = load<TermRun>(table, numbers[r] + high_scale * numbers[kHigh + r]);
        out[r] += static_cast<Real>(padded_value(terms + leaf.first, leaf.count, raw)) * weight;
      }
      numbers += kTileRows;
      table += group.entries * sizeof(TermRun);
    }
  }
};

}  // namespace deepwood

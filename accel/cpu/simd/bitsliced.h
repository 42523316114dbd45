#pragma once

#include <cstring>

#include "accel/cpu/leaf_vectors.h"
#include "accel/cpu/simd/half_spaces.h"
#include "accel/cpu/simd/leaf_numbers.h"
#include "accel/cpu/simd/linear_tiles.h"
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
    const LinearTiles<Ops, Key> linear(
        program, block.raw, rows,
        reinterpret_cast<double*>(sets + program.row_sets * kRowSetBytes));
    HalfSpaces<Ops, Key>::build(program, block, rows, sets, work);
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
          return linear.add(group, trees, low, sums.column<Real>(group.to.sum));
        }
        if (!group.permutes && lies_side_by_side(group.to)) {
          return add_vectors(group, reinterpret_cast<const Real*>(tables), low, rows, sums);
        }
        for (size_t k = 0; k < group.to.width; ++k) {
          Real* out = sums.column<Real>(group.to.sum + k);
          if (group.permutes) {
            Tables::template with_entries<Real>(group.entries, [&](auto entries) {
              add_by_permutes<Real, entries>(group, tables, low, rows, out);
            });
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
  using Tables = LeafTables<Ops>;
  using Byte = typename Tables::Byte;
  static constexpr size_t kHigh = kNumberBytes / 2;

  // Left alone, compilers build vectors from the loads, which is slower.
  template <class Real>
  [[gnu::always_inline]] static void keep_scalar([[maybe_unused]] Real& value) {
#if defined(__x86_64__)
    asm("" : "+x"(value));
#endif
  }

  template <class Real>
  [[gnu::noinline]] static void add_vectors(const SlicedGroup group, const Real* tables,
                                            const uint8_t* numbers, size_t rows, const Sums sums) {
    const auto add = [&](auto leaf_of) {
      for (size_t r = 0; r < rows; ++r) {
        add_leaf_vectors(
            group.to, tables, group.trees, group.entries,
            [&](size_t t) { return leaf_of(numbers + t * kTileRows + r); }, sums, r);
      }
    };
    if (group.entries <= 256) return add([](const uint8_t* number) { return *number; });
    add([](const uint8_t* number) { return *number | size_t{number[kHigh]} << 8; });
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

  template <class Real, size_t kEntries>
  [[gnu::noinline]] static void add_by_permutes(const SlicedGroup& group, const std::byte* tables,
                                                const uint8_t* numbers, size_t rows, Real* out) {
    constexpr size_t kSize = sizeof(Real);
    using Reals = xsimd::batch<Real, typename Ops::Arch>;
    for (size_t r = 0; r < rows; r += Byte::size) {
      Reals sum[kSize];
#pragma GCC unroll 8
      for (size_t q = 0; q < kSize; ++q) sum[q] = Tables::load(out + r, q);
      const std::byte* table = tables;
      for (size_t t = 0; t < group.trees; ++t, table += kEntries * kSize) {
        Reals values[kSize];
        Tables::template look_up<kEntries, Real>(Byte::load_aligned(numbers + t * kTileRows + r),
                                                 table, values);
#pragma GCC unroll 8
        for (size_t q = 0; q < kSize; ++q) sum[q] += values[q];
      }
#pragma GCC unroll 8
      for (size_t q = 0; q < kSize; ++q) Tables::store(sum[q], out + r, q);
    }
  }
};

}  // namespace deepwood

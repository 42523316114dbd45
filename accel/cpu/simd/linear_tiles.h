#pragma once

#include <cmath>

#include "accel/cpu/linear_leaves.h"
#include "accel/cpu/simd/leaf_tables.h"
#include "layout/format/bytes.h"

namespace deepwood {

// Adds linear leaves to a tile's sums.
template <class Ops, class Key>
class LinearTiles {
 public:
  // `columns` has room for the tile's raw values.
  LinearTiles(const BitslicedProgram<Key>& program, const double* raw, size_t rows, double* columns)
      : program_(program), raw_(raw), rows_(rows), columns_(columns) {
    if constexpr (Ops::kDoubleTable > 0) {
      if (!program.dense_tables.empty()) is_tame_ = turn_round();
    }
  }

  template <class Real>
  void add(const SlicedGroup& group, const SlicedTree* trees, const uint8_t* numbers,
           Real* out) const {
    const std::byte* table = program_.tables + group.first_byte;
    for (const SlicedTree& tree : std::span(trees, group.trees)) {
      bool done = false;
      if constexpr (sizeof(Real) == 8) {
        done = is_tame_ && tree.dense != kNotDense;
        if (done) {
          Tables::template with_entries<double>(size_t{1} << tree.bits, [&](auto entries) {
            add_dense<entries>(program_.dense_trees[tree.dense], tree.weight, numbers, out);
          });
        }
      }
      if (!done) add_one_by_one(table, group.entries, static_cast<Real>(tree.weight), numbers, out);
      numbers += kTileRows;
      table += group.entries * sizeof(TermRun);
    }
  }

 private:
  using Tables = LeafTables<Ops>;
  using Byte = typename Tables::Byte;
  using Doubles = xsimd::batch<double, typename Ops::Arch>;

  // Lays the raw values out column by column, as look-ups give their rows. False if any is so large
  // that a leaf might come to NaN without a missing input.
  bool turn_round() {
    bool is_wild = false;
    alignas(64) double column[kTileRows] = {};
    for (size_t c = 0; c < program_.raw_count; ++c) {
      for (size_t r = 0; r < rows_; ++r) {
        column[r] = raw_[r * program_.raw_count + c];
        is_wild |= std::abs(column[r]) > kMostTame;
      }
      for (size_t r = 0; r < rows_; r += Byte::size) {
        for (size_t q = 0; q < 8; ++q) {
          Tables::load(column + r, q)
              .store_aligned(columns_ + c * kTileRows + r + q * Doubles::size);
        }
      }
    }
    return !is_wild;
  }

  template <size_t kEntries>
  [[gnu::noinline]] void add_dense(const DenseLinearTree& tree, double weight,
                                   const uint8_t* numbers, double* out) const {
    const std::span<const uint32_t> inputs(program_.dense_inputs.data() + tree.first_input,
                                           tree.inputs);
    for (size_t r = 0; r < rows_; r += Byte::size) {
      const Byte leaves = Byte::load_aligned(numbers + r);
      const std::byte* table = program_.dense_tables.data() + tree.first_byte;
      const auto next_table = [&](Doubles * values) __attribute__((always_inline)) {
        Tables::template look_up<kEntries, double>(leaves, table, values);
        table += kEntries * sizeof(double);
      };
      Doubles values[8];
      Doubles found[8];
      next_table(values);
      for (const size_t input : inputs) {
        next_table(found);
        const double* column = columns_ + input * kTileRows + r;
#pragma GCC unroll 8
        for (size_t q = 0; q < 8; ++q) {
          const Doubles term = found[q] * Doubles::load_aligned(column + q * Doubles::size);
          values[q] = xsimd::select(found[q] == Doubles(0), values[q], values[q] + term);
        }
      }
      next_table(found);
#pragma GCC unroll 8
      for (size_t q = 0; q < 8; ++q) {
        const Doubles value = xsimd::select(xsimd::isnan(values[q]), found[q], values[q]);
        Tables::store(Tables::load(out + r, q) + value * Doubles(weight), out + r, q);
      }
    }
  }

  template <class Real>
  void add_one_by_one(const std::byte* table, size_t entries, Real weight, const uint8_t* numbers,
                      Real* out) const {
    const Term* terms = program_.terms.data();
    const size_t raw_count = program_.raw_count;
    const size_t high_scale = entries > 256 ? 256 : 0;
    const double* raw = raw_;
    for (size_t r = 0, rows = rows_; r < rows; ++r, raw += raw_count) {
      const auto leaf =
          load<TermRun>(table, numbers[r] + high_scale * numbers[kNumberBytes / 2 + r]);
      out[r] += static_cast<Real>(padded_value(terms + leaf.first, leaf.count, raw)) * weight;
    }
  }

  const BitslicedProgram<Key>& program_;
  const double* raw_;
  size_t rows_;
  double* columns_;
  bool is_tame_ = false;
};

}  // namespace deepwood

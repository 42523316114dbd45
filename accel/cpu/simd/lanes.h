#pragma once

#include <xsimd/xsimd.hpp>

#include "accel/cpu/lanes.h"
#include "accel/cpu/leaf_vectors.h"
#include "accel/cpu/linear_leaves.h"

namespace deepwood {

template <class Ops, class Key>
class LaneScorer {
 public:
  static void score(const LanesProgram<Key>& program, const KeyBlock& block, size_t rows,
                    const Sums& sums, std::byte* scratch) {
    if constexpr (Ops::kRankTable > 0) {
      const auto* keys = static_cast<const Key*>(block.keys);
      for (size_t row = 0; row < rows; ++row) {
        score_row<16>(program, keys + row * block.row_stride, block.raw + row * program.raw_count,
                      sums, row, reinterpret_cast<LaneBits*>(scratch));
      }
    }
  }

 private:
  using Signed = xsimd::batch<int8_t, typename Ops::Arch>;
  using Unsigned = xsimd::batch<uint8_t, typename Ops::Arch>;
  static constexpr size_t kParts = kLanes / Signed::size;

  template <size_t kInputs>
  static void score_row(const LanesProgram<Key>& program, const Key* keys, const double* raw,
                        const Sums& sums, size_t row, LaneBits* right) {
    if constexpr (kInputs < Ops::kRankTable) {
      if (program.inputs.size() > kInputs)
        return score_row<2 * kInputs>(program, keys, raw, sums, row, right);
    }
    alignas(64) uint8_t ranks[std::max<size_t>(kInputs, 64)] = {};
    for (size_t i = 0; i < program.inputs.size(); ++i) {
      const LaneInput input = program.inputs[i];
      const SlotRuler<Key>& slot = program.rulers[input.ruler];
      const Key key = keys[slot.slot];
      const uint8_t rank = slot.ruler.rank(key);
      ranks[i] = (input.missing_left && key == kMissingKey<Key> ? 0 : rank) ^ 0x80;
    }
    const bool has_sets = program.sets.blocks > 0;
    if (has_sets) gather_sets(program.sets, keys, right);
    const LaneRun* run = program.runs.data();
    size_t first = 0;
    for (const LaneGroup& group : program.groups) {
      alignas(64) uint8_t leaves[kLanes];
      if (has_sets) {
        find_leaves<kInputs, true>(program.splits.data(), first, group.splits, ranks, right,
                                   leaves);
      } else {
        find_leaves<kInputs, false>(program.splits.data(), first, group.splits, ranks, right,
                                    leaves);
      }
      first += group.splits;
      const uint8_t* next = leaves;
      for (const LaneRun* end = run + group.runs; run != end; next += run++->trees) {
        if (run->to.leaf_kind == LeafKind::kLinear) {
          const size_t first_tree = (&group - program.groups.data()) * kLanes + (next - leaves);
          add_linear(program, *run, next, &program.weights[first_tree], raw, sums, row);
        } else if (run->to.precision == Precision::kFloat32) {
          add_leaves(*run, next, program.floats.data(), sums, row);
        } else {
          add_leaves(*run, next, program.doubles.data(), sums, row);
        }
      }
    }
  }

  // Marks the splits on categories that send the row right.
  static void gather_sets(const LaneSets& sets, const Key* keys, LaneBits* __restrict right) {
    const size_t bytes = sets.blocks * kLanes;
    auto* into = reinterpret_cast<uint8_t*>(right);
    std::fill_n(into, bytes, 0);
    // All searches come first, so that they overlap.
    const LaneSets::Splits* found[Ops::kRankTable];
    size_t hits = 0;
    for (const uint32_t slot : sets.slots) {
      const uint64_t category = LaneSets::category(slot, keys[slot]);
      size_t at = 0;
      for (size_t count = sets.categories.size(); count > 1; count -= count / 2) {
        at += count / 2 & -static_cast<size_t>(sets.categories[at + count / 2] <= category);
      }
      found[hits] = &sets.splits[at];
      hits += sets.categories[at] == category ? 1 : 0;
    }
    for (const LaneSets::Splits* splits : std::span(found, hits)) {
      for (const uint32_t bit : splits->bits) set_bit(right, bit);
      const auto* from = reinterpret_cast<const uint8_t*>(splits->bitmap.data());
      for (size_t b = 0, end = splits->bitmap.size() * kLanes; b < end; b += Unsigned::size) {
        (Unsigned::load_aligned(into + b) | Unsigned::load_aligned(from + b))
            .store_aligned(into + b);
      }
    }
  }

  template <size_t kInputs, bool kSets>
  [[gnu::always_inline]] static void find_leaves(const LaneSplits* splits, size_t start,
                                                 size_t count, const uint8_t* ranks,
                                                 const LaneBits* right, uint8_t* leaves) {
    Signed leaf(static_cast<int8_t>(count ^ 0x80));
    Signed candidates[kParts];
    Signed ruled_out_from[kParts];
    for (size_t part = 0; part < kParts; ++part) {
      candidates[part] = leaf;
      ruled_out_from[part] = Signed(INT8_MAX);
    }
    for (size_t k = start; k < start + count; ++k) {
      const LaneSplits& split = splits[k];
      leaf -= Signed(1);
#pragma GCC unroll 4
      for (size_t part = 0; part < kParts; ++part) {
        const size_t at = part * Signed::size;
        const typename Ops::template Index<kInputs> input(
            Unsigned::load_aligned(split.inputs + at));
        const auto rank = __builtin_bit_cast(Signed, input.look_up(ranks));
        const Signed first = Signed::load_aligned(split.firsts + at);
        Signed ruled =
            xsimd::select(rank > Signed::load_aligned(split.marks + at), first, Signed(INT8_MAX));
        if constexpr (kSets) {
          const auto bits =
              __builtin_bit_cast(Signed, Unsigned::load_aligned(right[k / 8].lanes + at));
          ruled = xsimd::select((bits & Signed(1 << k % 8)) == Signed(0), ruled, first);
        }
        Signed& from = ruled_out_from[part];
        from = xsimd::min(from, ruled);
        candidates[part] = xsimd::select(from > leaf, leaf, candidates[part]);
      }
    }
    for (size_t part = 0; part < kParts; ++part) {
      (candidates[part] ^ Signed(INT8_MIN))
          .store_aligned(reinterpret_cast<int8_t*>(leaves) + part * Signed::size);
    }
  }

  static void add_linear(const LanesProgram<Key>& program, const LaneRun& run,
                         const uint8_t* leaves, const double* weights, const double* raw,
                         const Sums& sums, size_t row) {
    with_real(run.to.precision, [&]<class Real>(Real) {
      Real sum = sums.column<Real>(run.to.sum)[row];
      for (size_t t = 0; t < run.trees; ++t) {
        const auto leaf = __builtin_bit_cast(
            TermRun, program.doubles[run.first_value + t * run.leaves + leaves[t]]);
        const double value = padded_value(&program.terms[leaf.first], leaf.count, raw);
        sum += static_cast<Real>(weighted(value, weights[t], run.to.precision));
      }
      sums.column<Real>(run.to.sum)[row] = sum;
    });
  }

  template <class Real>
  [[gnu::always_inline]] static void add_leaves(const LaneRun& run, const uint8_t* leaves,
                                                const Real* values, const Sums& sums, size_t row) {
    values += run.first_value;
    if (lies_side_by_side(run.to)) {
      return add_leaf_vectors(
          run.to, values, run.trees, run.leaves, [=](size_t t) { return leaves[t]; }, sums, row);
    }
    for (size_t k = 0; k < run.to.width; ++k) {
      Real& out = sums.column<Real>(run.to.sum + k)[row];
      Real sum = out;
#pragma GCC unroll 4
      for (size_t t = 0; t < run.trees; ++t, values += run.leaves) sum += values[leaves[t]];
      out = sum;
    }
  }
};

}  // namespace deepwood

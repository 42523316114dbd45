#pragma once

#include "accel/cpu/simd/row_set.h"
#include "layout/format/bytes.h"

namespace deepwood {

// Finds each row's leaf number in one tree, from the tile's row sets.
template <class Ops>
class LeafNumbers {
 public:
  // Writes the numbers' low bytes to `low`, and their high bytes to `high` unless that is null.
  static void find(const SlicedTree& tree, const uint32_t* tests, const Boundary* boundaries,
                   const std::byte* sets, std::byte* work, uint8_t* low, uint8_t* high) {
    Set bits[kMaxSymmetricDepth];
    for (size_t b = tree.bits; b < (high == nullptr ? 8 : 16); ++b) bits[b] = Set::none();
    tests += tree.first_test;
    if (tree.form == TreeForm::kSymmetric) {
      for (size_t b = 0; b < tree.bits; ++b) bits[b] = Set::load(sets + tests[b]);
    } else if (tree.form == TreeForm::kComplete) {
      select_turns<0>(tree.bits, tests, sets, bits);
    } else {
      sweep_boundaries(tree, tests, boundaries + tree.first_boundary, sets, work, bits);
    }
    if (tree.bits <= 6) {
      Set::template transpose<6>(bits, low);
    } else {
      Set::transpose(bits, low);
    }
    if (high != nullptr) Set::transpose(bits + 8, high);
  }

 private:
  using Set = RowSet<typename Ops::Arch>;

  // Of 2^kTurns sets, the one that each row's turns lead to.
  template <size_t kTurns, class Get>
  [[gnu::always_inline]] static Set select(const Set* turns, size_t first, Get get) {
    if constexpr (kTurns == 0) {
      return get(first);
    } else {
      const Set left = select<kTurns - 1>(turns + 1, first, get);
      return turns[0].choose(select<kTurns - 1>(turns + 1, first + (1 << (kTurns - 1)), get), left);
    }
  }

  // The same in blocks of eight, whose three turns stay in registers.
  template <size_t kTurns, class Get>
  [[gnu::always_inline]] static Set select_in_blocks(const Set* turns, Get get) {
    if constexpr (kTurns <= 3) {
      return select<kTurns>(turns, 0, get);
    } else {
      const Set last[3] = {turns[kTurns - 3], turns[kTurns - 2], turns[kTurns - 1]};
      Set blocks[1 << (kTurns - 3)];
      for (size_t b = 0; b < 1 << (kTurns - 3); ++b) blocks[b] = select<3>(last, 8 * b, get);
      return select<kTurns - 3>(turns, 0, [&](size_t b) { return blocks[b]; });
    }
  }

  template <size_t kLevel>
  [[gnu::always_inline]] static void select_turns(size_t depth, const uint32_t* tests,
                                                  const std::byte* sets, Set* turns) {
    if constexpr (kLevel < kMaxCompleteDepth) {
      if (kLevel == depth) return;
      turns[kLevel] =
          select_in_blocks<kLevel>(turns, [&](size_t i) { return Set::load(sets + tests[i]); });
      select_turns<kLevel + 1>(depth, tests + (1 << kLevel), sets, turns);
    }
  }

  // In Gray code, bit b flips at just those boundaries whose lowest set bit is b.
  [[gnu::always_inline]] static void sweep_boundaries(const SlicedTree& tree, const uint32_t* tests,
                                                      const Boundary* steps, const std::byte* sets,
                                                      std::byte* work, Set* bits) {
    const auto boundary = [first = work + tree.first_set * kRowSetBytes](size_t k) {
      return first + k * kRowSetBytes;
    };
    const size_t splits = tree.splits;
    const size_t count = tree.steps;
    for (size_t k = splits + 1; k <= (splits | 7); ++k) Set::none().store(boundary(k));
#pragma GCC unroll 2
    for (size_t i = 0; i < count; ++i) {
      // One load, since loads set the pace.
      const auto step = load<uint64_t>(reinterpret_cast<const std::byte*>(steps + i));
      __builtin_prefetch(sets + tests[i + kTestsAhead]);
      const Set inside = Set::load(work + (step & 0xFFFF) * 8) & Set::load(sets + tests[i]);
      (Set::load(work + (step >> 16 & 0xFFFF) * 8) | inside).store(work + (step >> 32) * 8);
    }
    Set low[3] = {Set::none(), Set::none(), Set::none()};
    for (size_t b = 3; b < tree.bits; ++b) bits[b] = Set::none();
    for (size_t k = 0; k <= splits; k += 8) {
      const auto at = [&](size_t i) { return Set::load(boundary(k + i)); };
      low[0] = low[0] ^ at(1) ^ at(3) ^ at(5) ^ at(7);
      low[1] = low[1] ^ at(2) ^ at(6);
      low[2] = low[2] ^ at(4);
      if (k > 0) bits[__builtin_ctzl(k)] = bits[__builtin_ctzl(k)] ^ at(0);
    }
    for (size_t b = 0; b < 3; ++b) bits[b] = low[b];
  }
};

}  // namespace deepwood

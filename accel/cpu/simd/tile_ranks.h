#pragma once

#include <algorithm>
#include <span>
#include <xsimd/xsimd.hpp>

#include "accel/cpu/bitsliced.h"

namespace deepwood {

// The rank of each of a tile's keys on one ruler.
template <class Ops, class Key>
class TileRanks {
 public:
  // `tree` is the ruler's search_tree, if it has one. `rows` is a multiple of 64.
  static void find(const Ruler<Key>& ruler, const int32_t* tree, const Key* keys, size_t rows,
                   uint8_t* __restrict ranks) {
    if constexpr (Ops::kSearchedMarks > 0) {
      if (is_searched(ruler.count, Ops::kSearchedMarks)) {
        return descend<kLeastSearchLevels>(ruler, tree, keys, rows, ranks);
      }
    }
    if (ruler.count <= kMostCounted * (1 + ruler.steps) / 2) return count(ruler, keys, rows, ranks);
    search(ruler, keys, rows, ranks);
  }

 private:
  using Keys = xsimd::batch<Key, typename Ops::Arch>;
  using Words = xsimd::batch<int32_t, typename Ops::Arch>;
  static constexpr size_t kMostCounted = 2 * Keys::size;
  static constexpr size_t kHeld = 4;

  template <class Batch>
  [[gnu::always_inline]] static Batch count_above(Batch count, Batch keys, Batch mark) {
    if constexpr (sizeof(keys > mark) == sizeof(Batch)) {  // true is -1
      return count - __builtin_bit_cast(Batch, keys > mark);
    } else {
      return xsimd::select(keys > mark, count + Batch(1), count);
    }
  }

  // Few marks: each is compared with many keys at once.
  static void count(const Ruler<Key>& ruler, const Key* keys, size_t rows,
                    uint8_t* __restrict ranks) {
    alignas(64) Key counts[kTileRows];
    for (size_t r = 0; r < rows; r += kHeld * Keys::size) {
      Keys held[kHeld];
      Keys count[kHeld];
#pragma GCC unroll 4
      for (size_t i = 0; i < kHeld; ++i) {
        held[i] = Keys::load_unaligned(keys + r + i * Keys::size);
        count[i] = Keys(0);
      }
      for (const Key mark : std::span(ruler.marks.data(), ruler.count)) {
#pragma GCC unroll 4
        for (size_t i = 0; i < kHeld; ++i) count[i] = count_above(count[i], held[i], Keys(mark));
      }
#pragma GCC unroll 4
      for (size_t i = 0; i < kHeld; ++i) count[i].store_aligned(counts + r + i * Keys::size);
    }
    for (size_t r = 0; r < rows; ++r) ranks[r] = static_cast<uint8_t>(counts[r]);
  }

  template <size_t kLevel, size_t kLevels>
  [[gnu::always_inline]] static void descend_level(const int32_t* tree, const Words* held,
                                                   Words* place, Words* least_above) {
    if constexpr (kLevel < kLevels) {
      constexpr size_t kWidth = size_t{1} << kLevel;
#pragma GCC unroll 4
      for (size_t i = 0; i < kHeld; ++i) {
        const Words mark = kLevel == 0 ? Words(tree[1])
                                       : Ops::template pick<std::max(kWidth, Words::size)>(
                                             tree + kWidth, place[i]);
        if constexpr (sizeof(Key) == 8) {
          least_above[i] = xsimd::select(held[i] > mark, least_above[i], mark);
        }
        place[i] = count_above(place[i] + place[i], held[i], mark);
      }
      descend_level<kLevel + 1, kLevels>(tree, held, place, least_above);
    }
  }

  // A binary search in every lane, with each level of marks in registers. Wide keys are searched by
  // their high words, and the few that tie with a mark's are then ranked one by one.
  template <size_t kLevels>
  static void descend(const Ruler<Key>& ruler, const int32_t* tree, const Key* keys, size_t rows,
                      uint8_t* __restrict ranks) {
    if constexpr (size_t{1} << kLevels <= Ops::kSearchedMarks) {
      if (ruler.count >> kLevels != 0) return descend<kLevels + 1>(ruler, tree, keys, rows, ranks);
    }
    alignas(64) int32_t words[kTileRows];
    const int32_t* high = words;
    if constexpr (sizeof(Key) == 4) {
      high = keys;
    } else {  // a missing key must not tie with the padding
      for (size_t r = 0; r < rows; ++r) words[r] = std::min(high_word(keys[r]), INT32_MAX - 1);
    }
    for (size_t r = 0; r < rows; r += kHeld * Words::size) {
      Words held[kHeld];
      Words place[kHeld];
      Words least_above[kHeld];
#pragma GCC unroll 4
      for (size_t i = 0; i < kHeld; ++i) {
        held[i] = Words::load_unaligned(high + r + i * Words::size);
        place[i] = Words(0);
        least_above[i] = Words(INT32_MAX);
      }
      descend_level<0, kLevels>(tree, held, place, least_above);
#pragma GCC unroll 4
      for (size_t i = 0; i < kHeld; ++i) {
        if constexpr (sizeof(Key) == 8) {
          place[i] = xsimd::select(held[i] == least_above[i], Words(-1), place[i]);
        }
        place[i].store_aligned(words + r + i * Words::size);
      }
    }
    int32_t ties = 0;
    for (size_t r = 0; r < rows; ++r) {
      ranks[r] = static_cast<uint8_t>(words[r]);
      if constexpr (sizeof(Key) == 8) ties -= words[r] >> 31;
    }
    if (ties > kMostTies) return search(ruler, keys, rows, ranks);
    for (size_t r = 0; ties > 0; r += Words::size) {
      if (xsimd::all(Words::load_aligned(words + r) >= Words(0))) continue;
      for (size_t i = r; i < r + Words::size; ++i) {
        if (words[i] < 0) ranks[i] = ruler.rank(keys[i]), --ties;
      }
    }
  }
  static constexpr int32_t kMostTies = kTileRows / 16;

  // Ruler::rank, a step at a time over all rows.
  static void search(const Ruler<Key>& ruler, const Key* keys, size_t rows,
                     uint8_t* __restrict ranks) {
    alignas(64) int32_t buckets[kTileRows];
    const Key least = ruler.least;
    const Key greatest = ruler.greatest;
    const RealOf<Key> origin = ruler.origin;
    const RealOf<Key> scale = ruler.scale;
    for (size_t r = 0; r < rows; ++r) {
      buckets[r] = Ruler<Key>::bucket(keys[r], least, greatest, origin, scale);
    }
    const uint8_t* first_mark = ruler.first_mark.data();
    const Key* marks = ruler.marks.data();
    const auto pass = [&](uint32_t half, auto start) {
#pragma GCC unroll 8
      for (size_t r = 0; r < rows; ++r) {
        const size_t at = start(r);
        ranks[r] = at + (half & -static_cast<uint32_t>(keys[r] > marks[at + half - 1]));
      }
    };
    uint32_t half = 1U << ruler.steps >> 1;
    pass(half, [&](size_t r) { return first_mark[buckets[r]]; });
    while ((half >>= 1) > 0) pass(half, [&](size_t r) { return ranks[r]; });
  }
};

}  // namespace deepwood

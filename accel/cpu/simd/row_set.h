#pragma once

#include <cstdint>
#include <xsimd/xsimd.hpp>

#include "accel/cpu/bitsliced.h"

namespace deepwood {

// A bit for each row of a tile, in as many registers as that takes.
template <class Arch>
struct RowSet {
  using Word = xsimd::batch<uint64_t, Arch>;
  static constexpr size_t kParts = kRowSetBytes / sizeof(Word);

  template <class Make>
  [[gnu::always_inline]] static RowSet of(Make make) {
    RowSet set;
#pragma GCC unroll 4
    for (size_t p = 0; p < kParts; ++p) set.parts[p] = make(p);
    return set;
  }
  [[gnu::always_inline]] static RowSet none() {
    return of([](size_t) { return Word(0); });
  }
  [[gnu::always_inline]] static RowSet all() {
    return of([](size_t) { return Word(~uint64_t{0}); });
  }
  [[gnu::always_inline]] static RowSet load(const void* from) {
    const auto* words = static_cast<const uint64_t*>(from);
    return of([&](size_t p) { return Word::load_aligned(words + p * Word::size); });
  }
  [[gnu::always_inline]] void store(void* to) const {
#pragma GCC unroll 4
    for (size_t p = 0; p < kParts; ++p) {
      parts[p].store_aligned(static_cast<uint64_t*>(to) + p * Word::size);
    }
  }

  [[gnu::always_inline]] RowSet operator&(const RowSet& other) const {
    return of([&](size_t p) { return parts[p] & other.parts[p]; });
  }
  [[gnu::always_inline]] RowSet operator|(const RowSet& other) const {
    return of([&](size_t p) { return parts[p] | other.parts[p]; });
  }
  [[gnu::always_inline]] RowSet operator^(const RowSet& other) const {
    return of([&](size_t p) { return parts[p] ^ other.parts[p]; });
  }
  // `inside` for this set's rows, and `outside` for the others.
  [[gnu::always_inline]] RowSet choose(const RowSet& inside, const RowSet& outside) const {
    return outside ^ ((outside ^ inside) & *this);
  }

  // Eight row sets, the bits of a number from the lowest up, to a byte for each row; or back, since
  // it is its own inverse. Sets from `kSets` on are taken as empty.
  template <size_t kSets = 8>
  [[gnu::always_inline]] static void transpose(const void* from, void* to) {
    constexpr size_t kWords = kRowSetBytes / 8;
    for (size_t p = 0; p < kParts; ++p) {
      const uint64_t* in = static_cast<const uint64_t*>(from) + p * Word::size;
      Word w[8];
#pragma GCC unroll 8
      for (size_t i = 0; i < 8; ++i)
        w[i] = i < kSets ? Word::load_aligned(in + i * kWords) : Word(0);
      swap_bits<1>(w, 0x5555555555555555);
      swap_bits<2>(w, 0x3333333333333333);
      swap_bits<4>(w, 0x0F0F0F0F0F0F0F0F);
#pragma GCC unroll 8
      for (size_t i = 0; i < 8; ++i) {
        w[i].store_aligned(static_cast<uint64_t*>(to) + p * Word::size + i * kWords);
      }
    }
  }

  Word parts[kParts];

 private:
  template <int kDistance>
  [[gnu::always_inline]] static void swap_bits(Word* w, uint64_t mask) {
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) {
      if ((i & kDistance) != 0) continue;
      const Word differing = ((w[i] >> kDistance) ^ w[i + kDistance]) & Word(mask);
      w[i + kDistance] = w[i + kDistance] ^ differing;
      w[i] = w[i] ^ (differing << kDistance);
    }
  }
};

}  // namespace deepwood

#pragma once

#include <algorithm>

#include "accel/cpu/simd/row_set.h"

namespace deepwood {

// Makes a tile's row sets from its keys.
template <class Ops, class Key>
class HalfSpaces {
 public:
  static void build(const BitslicedProgram<Key>& program, const KeyBlock& block, std::byte* sets,
                    std::byte* work) {
    const auto* keys = static_cast<const Key*>(block.keys);
    Set::none().store(sets);
    sets += kRowSetBytes;
    const HalfSpace* first = program.half_spaces.data();
    for (size_t r = 0; r < program.rulers.size(); ++r) {
      const SlotRuler<Key>& slot = program.rulers[r];
      const std::span spaces(first, program.half_spaces.data() + program.ruler_ends[r]);
      sets = build(slot, keys + slot.slot * block.slot_stride, spaces, sets);
      first += spaces.size();
    }
    for (const CategorySlot& slot : program.categories) {
      const Key* codes = keys + slot.slot * block.slot_stride;
      sets = slot.members.empty() ? unite(slot, codes, sets, work) : look_up<16>(slot, codes, sets);
    }
  }

 private:
  using Set = RowSet<typename Ops::Arch>;
  static constexpr size_t kMostCounted = Set::Word::size * 8 / sizeof(Key) * 2;

  template <class Keys>
  [[gnu::always_inline]] static Keys count_above(Keys count, Keys keys, Keys mark) {
    if constexpr (sizeof(keys > mark) == sizeof(Keys)) {  // true is -1
      return count - __builtin_bit_cast(Keys, keys > mark);
    } else {
      return xsimd::select(keys > mark, count + Keys(1), count);
    }
  }

  // Few marks: each is compared with many keys at once.
  static void count_ranks(const Ruler<Key>& ruler, const Key* keys, uint8_t* __restrict ranks) {
    using Keys = xsimd::batch<Key, typename Ops::Arch>;
    constexpr size_t kHeld = 4;
    alignas(64) Key counts[kTileRows];
    for (size_t r = 0; r < kTileRows; r += kHeld * Keys::size) {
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
    for (size_t r = 0; r < kTileRows; ++r) ranks[r] = static_cast<uint8_t>(counts[r]);
  }

  // Many marks: Ruler::rank, a step at a time over all rows.
  static void search_ranks(const Ruler<Key>& ruler, const Key* keys, uint8_t* __restrict ranks) {
    alignas(64) int32_t buckets[kTileRows];
    const Key least = ruler.least;
    const Key greatest = ruler.greatest;
    const RealOf<Key> origin = ruler.origin;
    const RealOf<Key> scale = ruler.scale;
    for (size_t r = 0; r < kTileRows; ++r) {
      buckets[r] = Ruler<Key>::bucket(keys[r], least, greatest, origin, scale);
    }
    const uint8_t* first_mark = ruler.first_mark.data();
    const Key* marks = ruler.marks.data();
    const auto pass = [&](uint32_t half, auto start) {
#pragma GCC unroll 8
      for (size_t r = 0; r < kTileRows; ++r) {
        const size_t at = start(r);
        ranks[r] = at + (half & -static_cast<uint32_t>(keys[r] > marks[at + half - 1]));
      }
    };
    uint32_t half = 1U << ruler.steps >> 1;
    pass(half, [&](size_t r) { return first_mark[buckets[r]]; });
    while ((half >>= 1) > 0) pass(half, [&](size_t r) { return ranks[r]; });
  }

  static Set present_rows(const Key* keys) {
    Key any = 0;
    for (size_t r = 0; r < kTileRows; ++r) any |= keys[r] == kMissingKey<Key> ? 1 : 0;
    if (any == 0) return Set::all();
    alignas(64) Key wide[kRowSetBytes] = {};
    for (size_t j = 0; j < 8; ++j) {
      for (size_t b = 0; b < kRowSetBytes; ++b) {
        wide[b] |= keys[j * kRowSetBytes + b] == kMissingKey<Key> ? 0 : 1 << j;
      }
    }
    alignas(64) uint8_t present[kRowSetBytes];
    for (size_t b = 0; b < kRowSetBytes; ++b) present[b] = static_cast<uint8_t>(wide[b]);
    return Set::load(present);
  }

  // table[n] is the rows whose nibble, given as four bit sets, is n or more.
  [[gnu::always_inline]] static void fill_at_least(const Set* bits, Set* table) {
    const Set low[4] = {Set::all(), bits[0] | bits[1], bits[1], bits[0] & bits[1]};
#pragma GCC unroll 16
    for (size_t n = 0; n < 16; ++n) {
      const Set three = (n & 4) != 0 ? bits[2] & low[n % 4] : bits[2] | low[n % 4];
      table[n] = (n & 8) != 0 ? bits[3] & three : bits[3] | three;
    }
    table[16] = Set::none();
  }

  static std::byte* build(const SlotRuler<Key>& slot, const Key* keys,
                          std::span<const HalfSpace> spaces, std::byte* out) {
    const Ruler<Key>& ruler = slot.ruler;
    alignas(64) uint8_t ranks[kTileRows];
    if (ruler.count <= kMostCounted * (1 + ruler.steps) / 2) {
      count_ranks(ruler, keys, ranks);
    } else {
      search_ranks(ruler, keys, ranks);
    }
    Set bits[8];
    Set::transpose(ranks, bits);
    Set low[17];
    Set high[2 * 17];
    fill_at_least(bits, low);
    fill_at_least(bits + 4, high);
    if (slot.has_missing_left) {
      const Set present = present_rows(keys);
      for (size_t n = 0; n <= (ruler.count + 15) / 16; ++n) high[17 + n] = high[n] & present;
    }
    for (const HalfSpace space : spaces) {
      const std::byte* at_least = reinterpret_cast<const std::byte*>(high) + space.high;
      const Set above = Set::load(reinterpret_cast<const std::byte*>(low) + space.low);
      (Set::load(at_least + kRowSetBytes) | (Set::load(at_least) & above)).store(out);
      out += kRowSetBytes;
    }
    return out;
  }

  static size_t class_of(const CategorySlot& slot, Key key) {
    const auto code = static_cast<uint32_t>(key);
    size_t found = 0;
    if (!slot.classes.empty()) {
      found = slot.classes[std::min<size_t>(code, slot.classes.size() - 1)];
    } else {
      size_t at = 0;
      for (size_t count = slot.codes.size(); count > 1; count -= count / 2) {
        at += slot.codes[at + count / 2] <= code ? count / 2 : 0;
      }
      found = slot.codes[at] == code ? at + 2 : 0;
    }
    return found | (key == kMissingKey<Key> ? 1 : 0);
  }

  static std::byte* unite(const CategorySlot& slot, const Key* keys, std::byte* out,
                          std::byte* __restrict classes) {
    for (size_t c = 0; c < slot.class_count(); ++c) Set::none().store(classes + c * kRowSetBytes);
    for (size_t j = 0; j < 8; ++j) {
      for (size_t b = 0; b < kRowSetBytes; ++b) {
        classes[class_of(slot, *keys++) * kRowSetBytes + b] |= static_cast<std::byte>(1 << j);
      }
    }
    const uint32_t* end = slot.unions.data() + slot.unions.size();
    for (const uint32_t* at = slot.unions.data(); at != end; at += *at / 2 + 1) {
      Set rows = *at % 2 == 0 ? Set::none() : Set::all();
      for (const size_t c : std::span(at + 1, *at / 2)) {
        rows = rows ^ Set::load(classes + c * kRowSetBytes);
      }
      rows.store(out);
      out += kRowSetBytes;
    }
    return out;
  }

  template <size_t kClasses>
  static std::byte* look_up(const CategorySlot& slot, const Key* keys, std::byte* out) {
    if constexpr (kClasses < Ops::kRankTable) {
      if (slot.class_count() > kClasses) return look_up<2 * kClasses>(slot, keys, out);
    }
    if constexpr (kClasses <= Ops::kRankTable) {
      using Byte = xsimd::batch<uint8_t, typename Ops::Arch>;
      alignas(64) uint8_t classes[kTileRows];
      for (size_t r = 0; r < kTileRows; ++r) classes[r] = class_of(slot, keys[r]);
      for (size_t at = 0; at < slot.members.size(); at += slot.table_size()) {
        const uint8_t* table = &slot.members[at];
        alignas(64) uint8_t members[kTileRows];
#pragma GCC unroll 8
        for (size_t r = 0; r < kTileRows; r += Byte::size) {
          const typename Ops::template Index<kClasses> index(Byte::load_aligned(classes + r));
          index.look_up(table).store_aligned(members + r);
        }
        Set::transpose(members, out);
        out += 8 * kRowSetBytes;
      }
    }
    return out;
  }
};

}  // namespace deepwood

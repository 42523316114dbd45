#pragma once

#include <algorithm>

#include "accel/cpu/simd/row_set.h"
#include "accel/cpu/simd/tile_ranks.h"

namespace deepwood {

// Makes a tile's row sets from its keys.
template <class Ops, class Key>
class HalfSpaces {
 public:
  static void build(const BitslicedProgram<Key>& program, const KeyBlock& block, size_t rows,
                    std::byte* sets, std::byte* work) {
    const auto* keys = static_cast<const Key*>(block.keys);
    rows = (rows + 63) / 64 * 64;
    Set::none().store(sets);
    sets += kRowSetBytes;
    alignas(64) uint8_t ranks[kTileRows] = {};
    const HalfSpace* first = program.half_spaces.data();
    for (size_t r = 0; r < program.rulers.size(); ++r) {
      const SlotRuler<Key>& slot = program.rulers[r];
      const std::span spaces(first, program.half_spaces.data() + program.ruler_ends[r]);
      const int32_t* tree = program.search_trees.data() + program.search_tree_starts[r];
      sets = build(slot, tree, keys + slot.slot * block.slot_stride, rows, ranks, spaces, sets);
      first += spaces.size();
    }
    for (const CategorySlot& slot : program.categories) {
      const Key* codes = keys + slot.slot * block.slot_stride;
      sets = slot.members.empty() ? unite(slot, codes, rows, sets, work)
                                  : look_up<16>(slot, codes, rows, sets);
    }
  }

 private:
  using Set = RowSet<typename Ops::Arch>;
  static constexpr size_t kMostCompared = 4;  // half-spaces of a slot that need no ranks

  // One more than the missing key is the least key, so adding one sends the missing rows left.
  [[gnu::always_inline]] static Set rows_above(const Key* keys, size_t rows, Key mark,
                                               bool missing_left) {
    using Keys = xsimd::batch<Key, typename Ops::Arch>;
    const auto shifted = [=](Keys values) {  // unsigned, so that it may wrap
      using Unsigned = xsimd::batch<std::make_unsigned_t<Key>, typename Ops::Arch>;
      return __builtin_bit_cast(Keys,
                                __builtin_bit_cast(Unsigned, values) + Unsigned(missing_left));
    };
    const Keys marks = shifted(Keys(mark));
    alignas(64) Key wide[kRowSetBytes];
    for (size_t b = 0; b < kRowSetBytes; b += Keys::size) {
      Keys bits(0);
#pragma GCC unroll 8
      for (size_t j = 0; j < 8; ++j) {
        if (j * kRowSetBytes == rows) break;
        const Keys held = shifted(Keys::load_unaligned(keys + j * kRowSetBytes + b));
        bits = xsimd::select(held > marks, bits | Keys(1 << j), bits);
      }
      bits.store_aligned(wide + b);
    }
    alignas(64) uint8_t above[kRowSetBytes];
    for (size_t b = 0; b < kRowSetBytes; ++b) above[b] = static_cast<uint8_t>(wide[b]);
    return Set::load(above);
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

  static std::byte* build(const SlotRuler<Key>& slot, const int32_t* tree, const Key* keys,
                          size_t rows, uint8_t* ranks, std::span<const HalfSpace> spaces,
                          std::byte* out) {
    const Ruler<Key>& ruler = slot.ruler;
    if (spaces.size() <= kMostCompared) {
      for (const HalfSpace space : spaces) {
        rows_above(keys, rows, ruler.marks[space.low / kRowSetBytes - 1], space.high != 0)
            .store(out);
        out += kRowSetBytes;
      }
      return out;
    }
    TileRanks<Ops, Key>::find(ruler, tree, keys, rows, ranks);
    Set bits[8];
    Set::transpose(ranks, bits);
    Set low[17];
    Set high[2 * 17];
    fill_at_least(bits, low);
    fill_at_least(bits + 4, high);
    if (slot.has_missing_left) {
      const Set present = rows_above(keys, rows, kMissingKey<Key>, true);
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

  static std::byte* unite(const CategorySlot& slot, const Key* keys, size_t rows, std::byte* out,
                          std::byte* __restrict classes) {
    for (size_t c = 0; c < slot.class_count(); ++c) Set::none().store(classes + c * kRowSetBytes);
    for (size_t j = 0; j < rows / kRowSetBytes; ++j) {
      for (size_t b = 0; b < kRowSetBytes; ++b) {
        classes[class_of(slot, *keys++) * kRowSetBytes + b] |= static_cast<std::byte>(1 << j);
      }
    }
    const uint32_t* end = slot.unions.data() + slot.unions.size();
    for (const uint32_t* at = slot.unions.data(); at != end; at += *at / 2 + 1) {
      Set united = *at % 2 == 0 ? Set::none() : Set::all();
      for (const size_t c : std::span(at + 1, *at / 2)) {
        united = united ^ Set::load(classes + c * kRowSetBytes);
      }
      united.store(out);
      out += kRowSetBytes;
    }
    return out;
  }

  template <size_t kClasses>
  static std::byte* look_up(const CategorySlot& slot, const Key* keys, size_t rows,
                            std::byte* out) {
    if constexpr (kClasses < Ops::kRankTable) {
      if (slot.class_count() > kClasses) return look_up<2 * kClasses>(slot, keys, rows, out);
    }
    if constexpr (kClasses <= Ops::kRankTable) {
      using Byte = xsimd::batch<uint8_t, typename Ops::Arch>;
      alignas(64) uint8_t classes[kTileRows] = {};
      for (size_t r = 0; r < rows; ++r) classes[r] = class_of(slot, keys[r]);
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

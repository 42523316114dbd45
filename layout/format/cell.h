#pragma once

#include <bit>
#include <cstdint>

#include "index/key.h"
#include "layout/format/bytes.h"
#include "layout/format/category_set.h"
#include "layout/format/format.h"
#include "layout/format/leaf_table.h"

namespace deepwood {

// A cell's exits, its own leaves and the dictionary's share one 16-bit numbering.
inline constexpr uint32_t kMaxCellSplits = 16383;
inline constexpr uint32_t kMaxDictionaryLeaves = 49152;

struct CellHeader {
  Ref notes;
  uint16_t splits = 0;
  uint16_t exits = 0;
  uint16_t leaves = 0;  // those that it stores itself
  uint8_t test_bytes = 0;
  uint8_t key_bytes = 0;
  uint8_t target_bytes = 0;  // 0: terminal i is leaf i
  LeafFormat leaf_format = LeafFormat::kFloat32;
  uint16_t reserved = 0;
  uint32_t set_words = 0;

  size_t shape_size() const { return (size_t{splits} / 16 + 1) * 8; }
  size_t exits_offset() const {
    return sizeof(CellHeader) + shape_size() + size_t{splits} * (test_bytes + key_bytes) +
           (size_t{splits} + 1) * target_bytes;
  }
  // Everything but the leaves.
  size_t fixed_size() const { return exits_offset() + exits * sizeof(Ref) + size_t{set_words} * 4; }
};
static_assert(sizeof(CellHeader) == 28);

// The step through a split, for every walk. A missing key is the greatest, so adding one wraps it
// round to the least, and changes no other comparison.
template <class Key>
DEEPWOOD_ANYWHERE bool is_above(Key key, Key threshold, uint32_t test) {
  using Unsigned = std::make_unsigned_t<Key>;
  const Unsigned wrap = test & kMissingLeft;
  return static_cast<Key>(static_cast<Unsigned>(key) + wrap) >
         static_cast<Key>(static_cast<Unsigned>(threshold) + wrap);
}

template <class Key>
DEEPWOOD_ANYWHERE bool is_member(Key key, const std::byte* set, uint32_t test) {
  const uint32_t missing_right = static_cast<uint32_t>(key == kMissingKey<Key>) & ~test;
  return (static_cast<uint32_t>(set_contains(set, key)) | missing_right) != 0;
}

// A piece of a tree, as stored. It owns nothing.
//
// Nodes are numbered breadth first, and one bit says whether each is a split. The children of the
// i-th split are then nodes 2i + 1 and 2i + 2, so there are no pointers, and no cycle can be
// written. The other nodes are terminals: leaves, or exits to other cells.
class Cell {
 public:
  // Checks a cell that has just been read; nothing else here checks anything. Throws kDamaged.
  static void validate(Bytes bytes, Precision keys, size_t slots, const LeafTable& dictionary);
  static void validate(Bytes bytes, const Schema& schema, const LeafTable& dictionary) {
    validate(bytes, schema.keys, schema.slots.size(), dictionary);
  }

  explicit Cell(Bytes bytes)
      : header_(load<CellHeader>(bytes.data())),
        stride_(header_.test_bytes + header_.key_bytes),
        shape_(bytes.data() + sizeof(CellHeader)),
        splits_(shape_ + header_.shape_size()),
        targets_(splits_ + size_t{header_.splits} * stride_),
        exits_(targets_ + (size_t{header_.splits} + 1) * header_.target_bytes),
        sets_(exits_ + header_.exits * sizeof(Ref)),
        leaves_{header_.leaf_format, header_.leaves, sets_ + size_t{header_.set_words} * 4} {}

  const CellHeader& header() const { return header_; }

  // Whether each of nodes 32 * word to 32 * word + 31 is a split.
  [[gnu::always_inline]] uint32_t shape(uint32_t word) const {
    return load<uint32_t>(shape_, 2 * word);
  }
  [[gnu::always_inline]] bool is_split(uint32_t node) const {
    return (shape(node / 32) >> node % 32 & 1) != 0;
  }
  [[gnu::always_inline]] uint32_t splits_before(uint32_t node) const {
    const uint32_t earlier = shape(node / 32) & ((1U << node % 32) - 1);
    return load<uint32_t>(shape_, 2 * (node / 32) + 1) + __builtin_popcount(earlier);
  }

  // The low bytes of its test, and then the high bytes of its threshold.
  [[gnu::always_inline]] const std::byte* split_bytes(uint32_t split) const {
    return splits_ + split * stride_;
  }
  [[gnu::always_inline]] uint32_t test(uint32_t split) const {
    return load<uint32_t>(splits_ + split * stride_ + header_.test_bytes - 4) >>
           (32 - 8 * header_.test_bytes);
  }
  // In a set test, the position of the set among `sets`, in words.
  template <class Key>
  [[gnu::always_inline]] Key threshold(uint32_t split) const {
    return load_high<std::make_unsigned_t<Key>>(splits_ + (split + 1) * stride_, header_.key_bytes);
  }
  [[gnu::always_inline]] const std::byte* sets() const { return sets_; }

  // The number of the terminal at `node`.
  [[gnu::always_inline]] uint32_t terminal(uint32_t node) const {
    return node - splits_before(node);
  }
  // What a terminal is: below `exits`, an exit; then one of `leaves`; then a leaf of the
  // dictionary.
  [[gnu::always_inline]] uint32_t target(uint32_t terminal) const {
    if (header_.target_bytes == 0) return terminal;
    return header_.target_bytes == 1 ? load<uint8_t>(targets_, terminal)
                                     : load<uint16_t>(targets_, terminal);
  }
  Ref exit(uint32_t target) const { return load<Ref>(exits_, target); }

  struct Leaf {
    const LeafTable& table;
    uint32_t index;
  };
  Leaf leaf(uint32_t target, const LeafTable& dictionary) const {
    const uint32_t own = target - header_.exits;
    return own < leaves_.count ? Leaf{leaves_, own} : Leaf{dictionary, own - leaves_.count};
  }
  // Throws kDamaged unless the cell's leaves have the form that such a tree's take.
  void require_leaves(LeafKind kind) const;

 private:
  bool has_valid_shape() const;
  bool has_valid_splits(Precision keys, size_t slots) const;
  uint32_t greatest_target() const;

  CellHeader header_;
  size_t stride_;
  const std::byte* shape_;
  const std::byte* splits_;
  const std::byte* targets_;
  const std::byte* exits_;
  const std::byte* sets_;
  LeafTable leaves_;
};

// Throws kDamaged unless a leaf of that tree can have these terms.
void require_terms(const StoredTerms& terms, const TreeEntry& tree, const Schema& schema);

}  // namespace deepwood

#include "layout/format/cell.h"

#include <algorithm>

#include "io/base/error.h"

namespace deepwood {
namespace {

void require(bool holds, const char* what) {
  if (!holds) fail(ErrorKind::kDamaged, "a cell has {}", what);
}

template <class T>
uint32_t greatest_of(const std::byte* values, size_t count) {
  T greatest = 0;
  for (size_t i = 0; i < count; ++i) greatest = std::max(greatest, load<T>(values, i));
  return greatest;
}

}  // namespace

// With the counts right, every walk ends: one that reaches the i-th split does so at a node no
// later than 2i, and moves on to a later one.
bool Cell::has_valid_shape() const {
  const uint32_t last_node = 2 * header_.splits;
  uint32_t splits = 0;
  for (uint32_t word = 0; word <= last_node / 32; ++word) {
    if (splits_before(32 * word) != splits) return false;
    splits += std::popcount(shape(word));
  }
  return splits == header_.splits && splits_before(last_node) == splits;
}

bool Cell::has_valid_splits(Precision keys, size_t slots) const {
  uint32_t greatest = 0;
  uint32_t flags = 0;
  for (uint32_t split = 0; split < header_.splits; ++split) {
    greatest = std::max(greatest, test(split));
    flags |= test(split);
  }
  if (header_.splits > 0 && greatest >> kSlotShift >= slots) return false;
  if ((flags & kSetTest) == 0) return header_.set_words == 0;

  // Sets lie in the order of their splits, with nothing between.
  uint64_t next = 0;
  for (uint32_t split = 0; split < header_.splits; ++split) {
    if ((test(split) & kSetTest) == 0) continue;
    const int64_t position =
        keys == Precision::kFloat32 ? threshold<int32_t>(split) : threshold<int64_t>(split);
    if (static_cast<uint64_t>(position) != next || next >= header_.set_words) return false;
    next += 1 + (load<uint32_t>(sets_, next) >> 1);
  }
  return next == header_.set_words;
}

uint32_t Cell::greatest_target() const {
  if (header_.target_bytes == 0) return header_.splits;
  const auto greatest = header_.target_bytes == 1 ? greatest_of<uint8_t> : greatest_of<uint16_t>;
  return greatest(targets_, header_.splits + 1);
}

void Cell::validate(Bytes bytes, Precision keys, size_t slots, const LeafTable& dictionary) {
  require(bytes.size() >= sizeof(CellHeader), "no header");
  const auto header = load<CellHeader>(bytes.data());
  const int key_size = keys == Precision::kFloat32 ? 4 : 8;
  require(header.splits <= kMaxCellSplits &&
              header.exits <= std::min(header.splits + 1, 2 * header.splits) &&
              header.test_bytes >= 1 && header.test_bytes <= 4 && header.key_bytes >= 1 &&
              header.key_bytes <= key_size && header.target_bytes <= 2 &&
              header.fixed_size() <= bytes.size(),
          "a malformed header");
  const Cell cell(bytes);
  cell.leaves_.validate(bytes.size() - header.fixed_size());
  require(cell.has_valid_shape(), "a malformed shape");
  require(cell.has_valid_splits(keys, slots), "a split out of range");
  const bool same_form =
      (header.leaf_format == LeafFormat::kTerms) == (dictionary.format == LeafFormat::kTerms);
  require(
      cell.greatest_target() < header.exits + header.leaves + (same_form ? dictionary.count : 0),
      "a leaf out of range");
}

void Cell::require_leaves(LeafKind kind) const {
  require((header_.leaf_format == LeafFormat::kTerms) == (kind != LeafKind::kScalar),
          "leaves that do not suit its tree");
}

void require_terms(const StoredTerms& terms, const TreeEntry& tree, const Schema& schema) {
  const bool linear = tree.leaf_kind == LeafKind::kLinear;
  const size_t limit = linear ? schema.raw_columns.size() : tree.width;
  bool valid = !linear || terms.size() >= 2;
  for (size_t i = linear ? 2 : 0; i < terms.size(); ++i) {
    valid = valid && terms[i].index < limit &&
            (linear || i == 0 || terms[i].index > terms[i - 1].index);
  }
  require(valid, "a leaf that does not suit its tree");
}

}  // namespace deepwood

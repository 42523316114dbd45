#include "layout/format/part.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "io/base/error.h"
#include "layout/format/cell.h"

namespace deepwood {
namespace {

Ref moved_by(Ref ref, uint64_t distance) {
  if (ref.size() == 0) return ref;
  const uint64_t offset = (ref.offset() + distance) % kMaxFileSize;
  return {static_cast<uint32_t>(offset), static_cast<uint32_t>(offset >> 32 | ref.size() << 8),
          ref.checksum};
}

uint8_t bytes_to_hold(uint32_t value) { return (std::bit_width(value | 1) + 7) / 8; }

uint32_t translated_test(const uint32_t* slots, uint32_t test) {
  return slots[test >> kSlotShift] << kSlotShift | (test & (kMissingLeft | kSetTest));
}

// Targets from `own` on are the dictionary's. Which are is unpredictable, so there is no branch.
uint32_t translated_target(const uint16_t* leaves, uint32_t own, uint32_t target) {
  const uint32_t shared = target < own ? 0 : ~0U;
  const uint32_t place = (target - own) & shared;
  return target + ((leaves[place] - place) & shared);
}

// With fields wide enough for the new numbers.
CellHeader translated_header(const Part& part, const Cell& cell, size_t slot_count) {
  CellHeader header = cell.header();
  header.notes = part.from_origin(header.notes);
  if (!part.slots.empty() && bytes_to_hold((slot_count - 1) << kSlotShift) > header.test_bytes) {
    uint32_t bits = 0;
    for (uint32_t i = 0; i < header.splits; ++i) {
      bits |= translated_test(part.slots.data(), cell.test(i));
    }
    header.test_bytes = std::max(header.test_bytes, bytes_to_hold(bits));
  }
  const uint32_t own = header.exits + header.leaves;
  const bool owns_all = header.target_bytes == 0 && header.splits < own;
  if (!part.leaves.empty() && !owns_all && header.target_bytes < 2) {
    uint32_t bits = 0;
    for (uint32_t i = 0; i <= header.splits; ++i) {
      bits |= translated_target(part.leaves.data(), own, cell.target(i));
    }
    header.target_bytes = std::min<uint8_t>(bytes_to_hold(bits), 2);
  }
  return header;
}

// These two take the cell by value, since any byte that they write could otherwise be part of it.
template <size_t kWidth>
void write_splits(const Cell cell, const uint32_t* slots, std::byte* out) {
  const CellHeader header = cell.header();
  const size_t stride = kWidth + header.key_bytes;
  if (header.test_bytes == kWidth) {
    std::memcpy(out, cell.split_bytes(0), header.splits * stride);
  } else {
    for (uint32_t i = 0; i < header.splits; ++i) {
      std::memcpy(out + i * stride + kWidth, cell.split_bytes(i) + header.test_bytes,
                  header.key_bytes);
    }
  }
  for (uint32_t i = 0; i < header.splits; ++i, out += stride) {
    const uint32_t test = translated_test(slots, cell.test(i));
    std::memcpy(out, &test, kWidth);
  }
}

template <size_t kWidth>
void write_targets(const Cell cell, const uint16_t* leaves, std::byte* out) {
  const CellHeader header = cell.header();
  for (uint32_t i = 0; i <= header.splits; ++i, out += kWidth) {
    const uint32_t target = translated_target(leaves, header.exits + header.leaves, cell.target(i));
    std::memcpy(out, &target, kWidth);
  }
}

void translate_terms(const Part& part, const LeafTable& leaves, std::byte* table) {
  for (uint32_t leaf = 0; leaf < leaves.count; ++leaf) {
    const StoredTerms terms = leaves.terms(leaf);
    for (size_t i = 2; i < terms.size(); ++i) {
      if (terms[i].index >= part.raw_columns.size()) {
        fail(ErrorKind::kDamaged, "a cell has a linear leaf that is out of range");
      }
      std::memcpy(table + (terms.data - leaves.data) + i * kStoredTermSize,
                  &part.raw_columns[terms[i].index], sizeof(uint16_t));
    }
  }
}

}  // namespace

Ref Part::to_origin(const Ref& ref) const { return moved_by(ref, origin - offset); }
Ref Part::from_origin(const Ref& ref) const { return moved_by(ref, offset - origin); }

size_t Part::growth() const {
  const size_t test = slots.empty() ? 1 : bytes_to_hold(std::ranges::max(slots) << kSlotShift);
  return test - 1 + (leaves.empty() ? 0 : sizeof(uint16_t));
}

Bytes Part::translate(Bytes bytes, const Schema& schema, const LeafTable& dictionary,
                      std::span<std::byte> room) const {
  const auto known_leaves =
      static_cast<uint32_t>(leaves.empty() ? dictionary.count : leaves.size());
  Cell::validate(bytes, schema.keys, slots.empty() ? schema.slots.size() : slots.size(),
                 {dictionary.format, known_leaves, nullptr});
  const Cell cell(bytes);
  const CellHeader& old = cell.header();
  const CellHeader header = translated_header(*this, cell, schema.slots.size());
  const Bytes rest = bytes.subspan(old.exits_offset());
  if (header.exits_offset() + rest.size() > room.size()) {
    fail(ErrorKind::kDamaged, "a cell is larger than the totals allow");
  }

  std::byte* out = room.data();
  const auto copy = [&](const void* from, size_t size) {
    std::memcpy(out, from, size);
    out += size;
  };
  copy(&header, sizeof(header));
  copy(&bytes[sizeof(header)], header.shape_size());
  const size_t split_bytes = size_t{header.splits} * (header.test_bytes + header.key_bytes);
  if (slots.empty()) {
    copy(cell.split_bytes(0), split_bytes);
  } else {
    constexpr std::array kWriters = {write_splits<1>, write_splits<2>, write_splits<3>,
                                     write_splits<4>};
    kWriters[header.test_bytes - 1](cell, slots.data(), std::exchange(out, out + split_bytes));
  }
  const size_t target_bytes = (header.splits + size_t{1}) * header.target_bytes;
  if (leaves.empty() || target_bytes == 0) {
    copy(cell.split_bytes(header.splits), target_bytes);
  } else {
    const auto write = header.target_bytes == 1 ? write_targets<1> : write_targets<2>;
    write(cell, leaves.data(), std::exchange(out, out + target_bytes));
  }
  for (uint32_t i = 0; i < header.exits; ++i) {
    const Ref exit = from_origin(cell.exit(i));
    copy(&exit, sizeof(exit));
  }
  copy(cell.sets(), rest.size() - header.exits * sizeof(Ref));
  if (!raw_columns.empty() && header.leaf_format == LeafFormat::kTerms) {
    translate_terms(*this, {header.leaf_format, header.leaves, bytes.data() + old.fixed_size()},
                    room.data() + header.fixed_size());
  }
  return {room.data(), out};
}

bool are_valid(std::span<const Part> parts, uint64_t file_size, const Schema& schema,
               size_t dictionary_leaves) {
  const auto are_below = [](const auto& numbers, size_t limit) {
    return numbers.empty() || std::ranges::max(numbers) < limit;
  };
  uint64_t end = 0;
  return std::ranges::all_of(parts, [&](const Part& part) {
    const bool in_order = part.offset >= end && part.offset <= file_size &&
                          part.size <= file_size - part.offset && part.origin < kMaxFileSize;
    end = part.offset + part.size;
    return in_order && are_below(part.slots, schema.slots.size()) &&
           are_below(part.leaves, dictionary_leaves) &&
           part.leaves.size() <= kMaxDictionaryLeaves &&
           are_below(part.raw_columns, schema.raw_columns.size());
  });
}

const Part* find_part(std::span<const Part> parts, const Ref& ref) {
  const auto after = std::ranges::upper_bound(parts, ref.offset(), {}, &Part::offset);
  if (after == parts.begin()) return nullptr;
  const Part& part = *std::prev(after);
  return ref.offset() - part.offset < part.size ? &part : nullptr;
}

}  // namespace deepwood

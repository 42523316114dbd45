#include "layout/format/part.h"

#include <algorithm>
#include <bit>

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

uint32_t translated_test(const Part& part, const Cell& cell, uint32_t split) {
  const uint32_t test = cell.test(split);
  return part.slots[test >> kSlotShift] << kSlotShift | (test & (kMissingLeft | kSetTest));
}

uint32_t translated_target(const Part& part, const Cell& cell, uint32_t terminal) {
  const uint32_t own = cell.header().exits + cell.header().leaves;
  const uint32_t target = cell.target(terminal);
  return target < own ? target : own + part.leaves[target - own];
}

// With fields wide enough for the new numbers.
CellHeader translated_header(const Part& part, const Cell& cell) {
  CellHeader header = cell.header();
  header.notes = part.from_origin(header.notes);
  if (!part.slots.empty()) {
    uint32_t bits = 0;
    for (uint32_t i = 0; i < header.splits; ++i) bits |= translated_test(part, cell, i);
    header.test_bytes = std::max(header.test_bytes, bytes_to_hold(bits));
  }
  const bool owns_all = header.target_bytes == 0 && header.splits < header.exits + header.leaves;
  if (!part.leaves.empty() && !owns_all && header.target_bytes < 2) {
    uint32_t bits = 0;
    for (uint32_t i = 0; i <= header.splits; ++i) bits |= translated_target(part, cell, i);
    header.target_bytes = std::min<uint8_t>(bytes_to_hold(bits), 2);
  }
  return header;
}

// A copy of a size that is not constant would be a call.
void put_low_bytes(uint32_t value, size_t count, std::byte* out) {
  for (size_t i = 0; i < 4 && i < count; ++i) out[i] = static_cast<std::byte>(value >> 8 * i);
}

void translate_terms(const Part& part, const LeafTable& leaves, std::byte* table) {
  for (uint32_t leaf = 0; leaf < leaves.count; ++leaf) {
    const StoredTerms terms = leaves.terms(leaf);
    for (size_t i = 2; i < terms.size(); ++i) {
      if (terms[i].index >= part.raw_columns.size()) {
        fail(ErrorKind::kDamaged, "a cell has a linear leaf that is out of range");
      }
      put_low_bytes(part.raw_columns[terms[i].index], sizeof(uint16_t),
                    table + (terms.data - leaves.data) + i * kStoredTermSize);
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
  const CellHeader header = translated_header(*this, cell);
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
  const size_t stride = header.test_bytes + header.key_bytes;
  if (header.test_bytes == old.test_bytes) {
    std::memcpy(out, cell.split_bytes(0), header.splits * stride);
  }
  for (uint32_t i = 0; i < header.splits && !slots.empty(); ++i) {
    put_low_bytes(translated_test(*this, cell, i), header.test_bytes, out + i * stride);
    if (header.test_bytes == old.test_bytes) continue;
    std::memcpy(out + i * stride + header.test_bytes, cell.split_bytes(i) + old.test_bytes,
                header.key_bytes);
  }
  out += header.splits * stride;
  if (leaves.empty() || header.target_bytes == 0) {
    copy(cell.split_bytes(header.splits), (header.splits + size_t{1}) * header.target_bytes);
  } else {
    for (uint32_t i = 0; i <= header.splits; ++i, out += header.target_bytes) {
      put_low_bytes(translated_target(*this, cell, i), header.target_bytes, out);
    }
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

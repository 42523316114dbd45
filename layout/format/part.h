#pragma once

#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "layout/format/format.h"
#include "layout/format/leaf_table.h"

namespace deepwood {

// A stretch of a file whose cells and notes were written for another model: at other offsets, and
// with that model's numbers. A repository's versions share trees in this way.
struct Part {
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t origin = 0;  // the offset at which it was written
  // This file's number for each of that model's; empty where the two agree.
  std::vector<uint32_t> slots;
  std::vector<uint16_t> leaves;       // of the dictionary
  std::vector<uint16_t> raw_columns;  // if there are any, all leaves with terms are linear

  static auto fields(auto& p) {
    return std::tie(p.offset, p.size, p.origin, p.slots, p.leaves, p.raw_columns);
  }

  bool changes_nothing() const {
    return offset == origin && slots.empty() && leaves.empty() && raw_columns.empty();
  }
  Ref to_origin(const Ref& ref) const;
  Ref from_origin(const Ref& ref) const;
  // The most bytes that translation adds to a cell for each of its terminals.
  size_t growth() const;

  // Validates one of its cells, and writes it as this file would have, into `room`. Returns what it
  // filled. Throws kDamaged.
  Bytes translate(Bytes cell, const Schema& schema, const LeafTable& dictionary,
                  std::span<std::byte> room) const;
};

bool are_valid(std::span<const Part> parts, uint64_t file_size, const Schema& schema,
               size_t dictionary_leaves);

// The part in which a unit lies, or null.
const Part* find_part(std::span<const Part> parts, const Ref& ref);

}  // namespace deepwood

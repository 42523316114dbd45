#pragma once

#include <cstdint>
#include <span>

#include "layout/format/bytes.h"
#include "layout/model/tree.h"

// What scoring does not need of a cell's leaves, from left to right: the framework's numbers, and
// cover. These bytes are compressed before they are stored.
namespace deepwood {

Buffer encode_notes(const Tree& tree, std::span<const uint32_t> leaves);

// Fills `ids`, and `covers` unless it is empty. Throws kDamaged.
void decode_notes(Bytes notes, std::span<uint32_t> ids, std::span<double> covers);

}  // namespace deepwood

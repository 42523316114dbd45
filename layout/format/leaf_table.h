#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "layout/format/bytes.h"
#include "layout/model/tree.h"

namespace deepwood {

// Ordered, so that the greater of two formats holds the leaves of both.
enum class LeafFormat : uint8_t {
  kFloat32,
  kFloat64,
  kTerms,  // a uint32_t end for each leaf; then the terms, each a uint16_t index and a double
};

inline constexpr size_t kStoredTermSize = 10;

// A leaf's terms, where they are stored.
struct StoredTerms {
  const std::byte* data = nullptr;
  uint32_t count = 0;

  size_t size() const { return count; }
  Term operator[](size_t i) const {
    const std::byte* term = data + i * kStoredTermSize;
    return {load<uint16_t>(term), load<double>(term + 2)};
  }
};

// The leaves of a cell, or of the dictionary. It owns nothing.
struct LeafTable {
  LeafFormat format = LeafFormat::kFloat32;
  uint32_t count = 0;
  const std::byte* data = nullptr;

  static size_t size(LeafFormat format, size_t leaves, size_t terms) {
    return leaves * (format == LeafFormat::kFloat64 ? 8 : 4) + terms * kStoredTermSize;
  }
  // Throws kDamaged unless the table fills exactly `bytes`.
  void validate(size_t bytes) const;

  double value(uint32_t leaf) const {
    return format == LeafFormat::kFloat32 ? load<float>(data, leaf) : load<double>(data, leaf);
  }
  StoredTerms terms(uint32_t leaf) const {
    const uint32_t begin = leaf == 0 ? 0 : load<uint32_t>(data, leaf - 1);
    return {data + size(format, count, begin), load<uint32_t>(data, leaf) - begin};
  }
};

// The narrowest format that keeps all of that leaf's bits.
LeafFormat format_of(const Tree& tree, uint32_t leaf);

void append_leaves(const Tree& tree, std::span<const uint32_t> leaves, LeafFormat format,
                   Buffer& out);

}  // namespace deepwood

#include "layout/format/leaf_table.h"

#include "io/base/error.h"

namespace deepwood {

void LeafTable::validate(size_t bytes) const {
  bool valid = format <= LeafFormat::kTerms && size(format, count, 0) <= bytes;
  uint32_t terms = 0;
  for (uint32_t leaf = 0; valid && format == LeafFormat::kTerms && leaf < count; ++leaf) {
    valid = load<uint32_t>(data, leaf) >= terms;
    terms = load<uint32_t>(data, leaf);
  }
  if (!valid || size(format, count, terms) != bytes) {
    fail(ErrorKind::kDamaged, "a table of leaves is malformed");
  }
}

LeafFormat format_of(const Tree& tree, uint32_t leaf) {
  if (tree.role.leaf_kind != LeafKind::kScalar) return LeafFormat::kTerms;
  const double value = tree.values[leaf];
  return static_cast<float>(value) == value ? LeafFormat::kFloat32 : LeafFormat::kFloat64;
}

void append_leaves(const Tree& tree, std::span<const uint32_t> leaves, LeafFormat format,
                   Buffer& out) {
  const size_t start = out.size();
  out.resize(start + LeafTable::size(format, leaves.size(), 0));
  uint32_t terms = 0;
  for (size_t i = 0; i < leaves.size(); ++i) {
    const auto put = [&](auto value) {
      std::memcpy(&out[start + i * sizeof(value)], &value, sizeof(value));
    };
    if (format == LeafFormat::kFloat32) {
      put(static_cast<float>(tree.values[leaves[i]]));
    } else if (format == LeafFormat::kFloat64) {
      put(tree.values[leaves[i]]);
    } else {
      for (const Term& term : tree.terms_of(leaves[i])) {
        append(out, bytes_of(static_cast<uint16_t>(term.index)));
        append(out, bytes_of(term.value));
        ++terms;
      }
      put(terms);
    }
  }
}

}  // namespace deepwood

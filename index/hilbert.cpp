// The method is John Skilling's ("Programming the Hilbert curve", 2004).
#include "index/hilbert.h"

#include <algorithm>
#include <array>

namespace deepwood {

uint64_t hilbert_number(std::span<const uint16_t> point, uint32_t bits) {
  if (point.empty()) return 0;
  std::array<uint32_t, 64> rest;
  std::ranges::copy(point, rest.begin());
  uint32_t first = point[0];
  uint64_t gray = 0;
  // Each level picks a corner, and turns the lower levels into that corner's frame.
  for (uint32_t level = bits; level-- > 0;) {
    const uint32_t lower = (1U << level) - 1;
    const uint32_t top = first >> level & 1;
    gray = gray << 1 | top;
    first ^= lower & -top;
    for (size_t axis = 1; axis < point.size(); ++axis) {
      const uint32_t bit = rest[axis] >> level & 1;
      gray = gray << 1 | bit;
      const uint32_t swapped = (first ^ rest[axis]) & lower & (bit - 1);
      first ^= swapped | (lower & -bit);
      rest[axis] ^= swapped;
    }
  }
  for (uint32_t shift = 1; shift < 64; shift *= 2) gray ^= gray >> shift;
  return gray;
}

}  // namespace deepwood

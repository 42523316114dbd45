#pragma once

#include <cstddef>
#include <span>

namespace deepwood {

// The position of the first of `sorted` that is not less than `value`. Categories come in no order,
// so std::lower_bound's branches would be mispredicted; this has none.
template <class T>
size_t lower_position(std::span<const T> sorted, T value) {
  if (sorted.empty()) return 0;
  size_t low = 0;
  for (size_t size = sorted.size(); size > 1; size -= size / 2) {
    low += (size / 2) & -static_cast<size_t>(sorted[low + size / 2 - 1] < value);
  }
  return low + (sorted[low] < value ? 1 : 0);
}

}  // namespace deepwood

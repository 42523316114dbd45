#pragma once

#include <cstddef>
#include <span>

namespace deepwood {

// The position of the first of `sorted` for which `passes` fails. Categories come in no order, so
// std::partition_point's branches would be mispredicted; this has none.
template <class T, class Predicate>
size_t partition_position(std::span<const T> sorted, Predicate passes) {
  if (sorted.empty()) return 0;
  size_t low = 0;
  for (size_t size = sorted.size(); size > 1; size -= size / 2) {
    low += (size / 2) & -static_cast<size_t>(passes(sorted[low + size / 2 - 1]));
  }
  return low + (passes(sorted[low]) ? 1 : 0);
}

// The position of the first of `sorted` that is not less than `value`.
template <class T>
size_t lower_position(std::span<const T> sorted, T value) {
  return partition_position(sorted, [value](T item) { return item < value; });
}

// The same, of the first that is greater than `value`.
template <class T>
size_t upper_position(std::span<const T> sorted, T value) {
  return partition_position(sorted, [value](T item) { return item <= value; });
}

}  // namespace deepwood

#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "index/space.h"

namespace deepwood {

// A region of a Space, rounded outwards to whole bins. On an axis of numbers it takes the bins from
// `low` to `high`. On an axis of categories those two hold a bit for each of 8 bins.
struct Box {
  std::array<uint16_t, kMaxAxes> low = {};
  std::array<uint16_t, kMaxAxes> high = {};
  uint16_t missing = 0;  // a bit for each axis on which it takes a missing value

  static Box whole(const Space& space);

  // Each keeps the part on one side of a split: `right` is above the threshold, or in the set.
  void cut(const Space& space, size_t axis, int64_t threshold, bool right);
  void cut(const Space& space, size_t axis, std::span<const uint32_t> set, bool right);
  void drop_missing(size_t axis) { missing &= ~(1U << axis); }

  bool takes_missing(size_t axis) const { return (missing >> axis & 1) != 0; }
  uint16_t categories(size_t axis) const { return low[axis] | high[axis] << 8; }
  bool is_empty(const Space& space) const;
  bool encloses(const Space& space, const Point& point) const;
  // The coordinate halfway across it, on an axis of the curve.
  uint16_t middle(const Space& space, size_t axis) const;

  bool operator==(const Box&) const = default;
};

}  // namespace deepwood

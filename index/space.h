#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "index/key.h"

namespace deepwood {

inline constexpr size_t kMaxAxes = 16;
inline constexpr size_t kMaxCurveAxes = 8;
inline constexpr size_t kMaxMarks = 4095;
inline constexpr size_t kMaxNarrowMarks = 255;  // so that a bin fits a byte
inline constexpr size_t kMaxCategoryMarks = 15;

// Quantises one slot into bins. A number's bin is the count of marks below it. A category's is the
// position of its code among the marks, and all other codes share the bin after those.
struct Axis {
  uint32_t slot = 0;
  bool categorical = false;
  std::vector<int64_t> marks;  // ascending
  // On an axis of the curve, the coordinate of each bin, and then of a missing value.
  std::vector<uint16_t> places;

  uint16_t bin(int64_t key) const;
  uint16_t last_bin() const { return marks.size(); }

  static auto fields(auto& a) { return std::tie(a.slot, a.categorical, a.marks, a.places); }
};

// A row, quantised.
struct Point {
  std::array<uint16_t, kMaxAxes> bins = {};
  uint16_t missing = 0;  // a bit for each axis

  bool is_missing(size_t axis) const { return (missing >> axis & 1) != 0; }
};

// Coordinates on the axes of the curve.
using Spot = std::array<uint16_t, kMaxCurveAxes>;

// Up to kMaxAxes of a model's slots. The curve runs through the leading axes that have places.
struct Space {
  std::vector<Axis> axes;

  // `keys` are by slot.
  template <class Key>
  Point point(const Key* keys) const {
    Point point;
    for (size_t a = 0; a < axes.size(); ++a) {
      const Key key = keys[axes[a].slot];
      point.bins[a] = axes[a].bin(key);
      point.missing |= (key == kMissingKey<Key> ? 1 : 0) << a;
    }
    return point;
  }
  size_t curve_axes() const;
  Spot spot(const Point& point) const;
  // Whether a bin needs 16 bits.
  bool is_wide() const;
  // Whether the rest of this interface is safe to use, on rows of that many slots.
  bool is_valid(size_t slots) const;

  static auto fields(auto& s) { return std::tie(s.axes); }
};

// How far along the curve through the first `axes` coordinates a spot lies.
uint64_t curve_number(const Spot& spot, size_t axes);

}  // namespace deepwood

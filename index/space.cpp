#include "index/space.h"

#include <algorithm>
#include <functional>

#include "index/hilbert.h"

namespace deepwood {

uint16_t Axis::bin(int64_t key) const {
  size_t below = 0;
  for (size_t count = marks.size(); count > 0;) {
    const size_t half = (count + 1) / 2;
    below += half & -static_cast<size_t>(marks[below + half - 1] < key);
    count -= half;
  }
  return categorical && (below == marks.size() || marks[below] != key) ? last_bin() : below;
}

size_t Space::curve_axes() const {
  return std::ranges::find_if(axes, [](const Axis& axis) { return axis.places.empty(); }) -
         axes.begin();
}

Spot Space::spot(const Point& point) const {
  Spot spot = {};
  for (size_t a = 0; a < axes.size() && !axes[a].places.empty(); ++a) {
    spot[a] = point.is_missing(a) ? axes[a].places.back() : axes[a].places[point.bins[a]];
  }
  return spot;
}

bool Space::is_wide() const {
  return std::ranges::any_of(axes,
                             [](const Axis& axis) { return axis.marks.size() > kMaxNarrowMarks; });
}

bool Space::is_valid(size_t slots) const {
  const auto is_valid_axis = [&](const Axis& axis) {
    return axis.slot < slots &&
           axis.marks.size() <= (axis.categorical ? kMaxCategoryMarks : kMaxMarks) &&
           std::ranges::adjacent_find(axis.marks, std::greater_equal()) == axis.marks.end() &&
           (axis.places.empty() || axis.places.size() == axis.marks.size() + 2);
  };
  return axes.size() <= kMaxAxes && curve_axes() <= kMaxCurveAxes &&
         std::ranges::all_of(axes, is_valid_axis);
}

uint64_t curve_number(const Spot& spot, size_t axes) {
  const uint32_t bits = axes <= 4 ? 16 : 64 / axes;
  Spot coarse;
  for (size_t a = 0; a < coarse.size(); ++a) coarse[a] = spot[a] >> (16 - bits);
  return hilbert_number(std::span(coarse).first(axes), bits);
}

}  // namespace deepwood

#include "index/box.h"

#include <algorithm>
#include <bit>

namespace deepwood {
namespace {

void set_categories(Box& box, size_t axis, uint32_t bits) {
  box.low[axis] = bits & 0xFF;
  box.high[axis] = bits >> 8;
}

bool takes_no_bin(const Box& box, const Space& space, size_t axis) {
  return space.axes[axis].categorical ? box.categories(axis) == 0 : box.low[axis] > box.high[axis];
}

}  // namespace

Box Box::whole(const Space& space) {
  Box box;
  for (size_t a = 0; a < space.axes.size(); ++a) {
    box.high[a] = space.axes[a].last_bin();
    if (space.axes[a].categorical) set_categories(box, a, (2U << box.high[a]) - 1);
    box.missing |= 1U << a;
  }
  return box;
}

void Box::cut(const Space& space, size_t axis, int64_t threshold, bool right) {
  const Axis& line = space.axes[axis];
  if (line.categorical) return;
  if (right) {
    const auto above = std::ranges::upper_bound(line.marks, threshold) - line.marks.begin();
    low[axis] = std::max<uint16_t>(low[axis], above);
  } else {
    high[axis] = std::min(high[axis], line.bin(threshold));
  }
}

void Box::cut(const Space& space, size_t axis, std::span<const uint32_t> set, bool right) {
  const Axis& line = space.axes[axis];
  if (!line.categorical) return;
  uint32_t inside = 0;
  for (const uint32_t code : set) inside |= 1U << line.bin(code);
  // No set has all the codes of the last bin.
  set_categories(*this, axis,
                 categories(axis) & (right ? inside : ~inside | 1U << line.last_bin()));
}

bool Box::is_empty(const Space& space) const {
  for (size_t a = 0; a < space.axes.size(); ++a) {
    if (!takes_missing(a) && takes_no_bin(*this, space, a)) return true;
  }
  return false;
}

bool Box::encloses(const Space& space, const Point& point) const {
  for (size_t a = 0; a < space.axes.size(); ++a) {
    const uint16_t bin = point.bins[a];
    const bool inside = point.is_missing(a)         ? takes_missing(a)
                        : space.axes[a].categorical ? (categories(a) >> bin & 1) != 0
                                                    : low[a] <= bin && bin <= high[a];
    if (!inside) return false;
  }
  return true;
}

uint16_t Box::middle(const Space& space, size_t axis) const {
  const std::vector<uint16_t>& places = space.axes[axis].places;
  if (takes_no_bin(*this, space, axis)) return places.back();
  if (!space.axes[axis].categorical) return (places[low[axis]] + places[high[axis]]) / 2;
  const uint16_t bits = categories(axis);
  return (places[std::countr_zero(bits)] + places[std::bit_width(bits) - 1]) / 2;
}

}  // namespace deepwood

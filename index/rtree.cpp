#include "index/rtree.h"

#include <algorithm>
#include <boost/geometry/geometries/box.hpp>
#include <boost/geometry/geometries/point.hpp>
#include <boost/geometry/index/rtree.hpp>
#include <boost/geometry/strategies/relate/cartesian.hpp>
#include <boost/iterator/function_output_iterator.hpp>
#include <utility>

namespace deepwood {
namespace {

namespace geometry = boost::geometry;
using Corner = geometry::model::point<int32_t, Hull::kAxes, geometry::cs::cartesian>;
using Bounds = geometry::model::box<Corner>;
using Item = std::pair<Bounds, uint32_t>;

Bounds to_bounds(const Hull& hull) {
  Bounds bounds;
  [&]<size_t... kAxis>(std::index_sequence<kAxis...>) {
    (bounds.min_corner().set<kAxis>(hull.low[kAxis]), ...);
    (bounds.max_corner().set<kAxis>(hull.high[kAxis]), ...);
  }
  (std::make_index_sequence<Hull::kAxes>());
  return bounds;
}

bool has_extent(const Space& space, size_t axis) {
  return axis < space.axes.size() && !space.axes[axis].categorical;
}

}  // namespace

Hull Hull::of(const Space& space, std::span<const Box> boxes) {
  Hull hull;
  for (size_t a = 0; a < kAxes; ++a) {
    if (!has_extent(space, a)) continue;
    hull.low[a] = UINT16_MAX;
    for (const Box& box : boxes) {
      if (box.low[a] > box.high[a]) continue;
      hull.low[a] = std::min(hull.low[a], box.low[a]);
      hull.high[a] = std::max(hull.high[a], box.high[a]);
    }
    hull.low[a] = std::min(hull.low[a], hull.high[a]);
  }
  return hull;
}

Hull Hull::of(const Space& space, const Point& point) {
  Hull hull;
  for (size_t a = 0; a < kAxes; ++a) {
    if (!has_extent(space, a)) continue;
    hull.low[a] = point.is_missing(a) ? 0 : point.bins[a];
    hull.high[a] = point.is_missing(a) ? UINT16_MAX : point.bins[a];
  }
  return hull;
}

bool Hull::is_valid() const { return meets(*this); }

bool Hull::meets(const Hull& other) const {
  return std::ranges::equal(low, other.high, std::less_equal()) &&
         std::ranges::equal(other.low, high, std::less_equal());
}

struct RTree::State {
  geometry::index::rtree<Item, geometry::index::linear<8>> tree;
};

RTree::RTree(std::span<const Hull> hulls) {
  std::vector<Item> items;
  items.reserve(hulls.size());
  for (const Hull& hull : hulls) items.emplace_back(to_bounds(hull), items.size());
  state_ = std::make_unique<State>(State{{items.begin(), items.end()}});
}

RTree::~RTree() = default;

void RTree::find(const Hull& query, std::vector<uint32_t>& found) const {
  state_->tree.query(geometry::index::intersects(to_bounds(query)),
                     boost::make_function_output_iterator(
                         [&](const Item& item) { found.push_back(item.second); }));
}

}  // namespace deepwood

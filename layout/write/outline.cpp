#include "layout/write/outline.h"

#include <algorithm>
#include <array>

namespace deepwood {
namespace {

struct SpotSum {
  std::array<uint32_t, kMaxCurveAxes> coordinates = {};
  uint32_t rows = 0;

  void add(const auto& more, uint32_t count) {
    for (size_t a = 0; a < kMaxCurveAxes; ++a) coordinates[a] += more[a];
    rows += count;
  }
};

}  // namespace

Outline outline_of(const Tree& tree, const std::function<bool(uint32_t)>& stops) {
  Outline outline;
  std::vector<Node>& nodes = outline.shape.nodes;
  std::vector<uint32_t>& sets = outline.shape.sets;
  nodes.resize(1);
  outline.origins = {0};
  uint32_t leaves = 0;
  for (std::vector<uint32_t> stack = {0}; !stack.empty();) {
    const uint32_t at = stack.back();
    stack.pop_back();
    const Node& from = tree.nodes[outline.origins[at]];
    if (from.is_leaf() || stops(outline.origins[at])) {
      nodes[at].test = leaves++;
      continue;
    }
    const auto left = static_cast<uint32_t>(nodes.size());
    nodes[at] = {from.is_set() ? std::ssize(sets) : from.threshold, left, from.test};
    if (from.is_set()) {
      sets.push_back(tree.set(from).size());
      std::ranges::copy(tree.set(from), std::back_inserter(sets));
    }
    nodes.resize(left + 2);
    outline.origins.insert(outline.origins.end(), {from.left, from.left + 1});
    stack.insert(stack.end(), {left + 1, left});
  }
  nodes.shrink_to_fit();
  return outline;
}

std::vector<uint32_t> leaf_nodes(const Tree& shape) {
  std::vector<uint32_t> nodes(shape.leaf_count());
  for (uint32_t i = 0; i < shape.nodes.size(); ++i) {
    if (shape.nodes[i].is_leaf()) nodes[shape.nodes[i].leaf()] = i;
  }
  return nodes;
}

std::optional<size_t> axis_of(const Space& space, const Node& node) {
  const auto axis = std::ranges::find(space.axes, node.slot(), &Axis::slot);
  return axis == space.axes.end() ? std::nullopt : std::optional<size_t>(axis - space.axes.begin());
}

std::vector<Box> boxes_of(const Tree& shape, const Space& space) {
  std::vector<Box> boxes(shape.nodes.size());
  boxes[0] = Box::whole(space);
  for (size_t i = 0; i < boxes.size(); ++i) {
    const Node& node = shape.nodes[i];
    if (node.is_leaf()) continue;
    const std::optional<size_t> axis = axis_of(space, node);
    for (const bool right : {false, true}) {
      Box& box = boxes[node.left + (right ? 1 : 0)] = boxes[i];
      if (!axis) continue;
      if (node.is_set()) {
        box.cut(space, *axis, shape.set(node), right);
      } else {
        box.cut(space, *axis, node.threshold, right);
      }
      if (right == node.missing_left()) box.drop_missing(*axis);
    }
  }
  return boxes;
}

Crowd::Crowd(std::span<const KeyedRow> rows, const Space& space) : rows(rows) {
  for (const KeyedRow& row : rows) spots.push_back(space.spot(space.point(row.keys.data())));
}

std::vector<Spot> centres_of(const Tree& shape, const Space& space, std::span<const Box> boxes,
                             const Crowd& crowd) {
  std::vector<Spot> centres(shape.nodes.size());
  if (centres.size() == 1) return centres;
  std::vector<SpotSum> sums(centres.size());
  const std::vector<uint32_t> leaves = leaf_nodes(shape);
  for (size_t r = 0; r < crowd.rows.size(); ++r) {
    sums[leaves[find_leaf(shape, crowd.rows[r])]].add(crowd.spots[r], 1);
  }
  for (size_t i = sums.size(); i-- > 0;) {
    if (shape.nodes[i].is_leaf()) continue;
    for (const SpotSum& child : std::span(sums).subspan(shape.nodes[i].left, 2)) {
      sums[i].add(child.coordinates, child.rows);
    }
  }

  // A guess from the box counts as one more row.
  const size_t axes = space.curve_axes();
  for (size_t a = 0; a < axes; ++a) centres[0][a] = boxes[0].middle(space, a);
  for (size_t i = 0; i < centres.size(); ++i) {
    for (size_t a = 0; a < axes; ++a) {
      centres[i][a] = (sums[i].coordinates[a] + centres[i][a]) / (sums[i].rows + 1);
    }
    const Node& node = shape.nodes[i];
    if (node.is_leaf()) continue;
    const size_t axis = axis_of(space, node).value_or(axes);
    for (const uint32_t child : {node.left, node.left + 1}) {
      centres[child] = centres[i];
      if (axis < axes) centres[child][axis] = boxes[child].middle(space, axis);
    }
  }
  return centres;
}

}  // namespace deepwood

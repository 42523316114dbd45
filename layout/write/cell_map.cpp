#include "layout/write/cell_map.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace deepwood {
namespace {

// Down to the subtrees that have no exits.
Outline outline_cells(const Tree& tree, std::span<const CellPlan> plans) {
  std::vector<uint8_t> has_root(tree.nodes.size());  // of a cell, at or below the node
  for (const CellPlan& plan : plans) has_root[plan.root] = 1;
  const auto has_exit = [&](uint32_t node) {
    const uint32_t left = tree.nodes[node].left;
    return left != 0 && (has_root[left] | has_root[left + 1]) != 0;
  };
  for (size_t i = has_root.size(); i-- > 0;) has_root[i] |= has_exit(i) ? 1 : 0;
  return outline_of(tree, [&](uint32_t node) { return !has_exit(node); });
}

}  // namespace

CellMap map_cells(const Tree& tree, std::span<const CellPlan> plans, const Space& space,
                  const Crowd& crowd, Budget& budget) {
  constexpr size_t kBytesPerNode = 200 + sizeof(Region);
  const Outline outline = outline_cells(tree, plans);
  const std::vector<Node>& nodes = outline.shape.nodes;
  CellMap map;
  map.memory = budget.reserve(nodes.size() * kBytesPerNode, "placing a tree's cells");
  const std::vector<Box> boxes = boxes_of(outline.shape, space);
  const std::vector<Spot> centres = centres_of(outline.shape, space, boxes, crowd);
  const auto place_of = [&, axes = space.curve_axes()](size_t node) {
    return curve_number(centres[node], axes);
  };

  std::unordered_map<uint32_t, uint32_t> cell_at;
  for (uint32_t cell = 0; cell < plans.size(); ++cell) cell_at[plans[cell].root] = cell;
  map.parents.resize(plans.size());
  map.places.resize(plans.size());
  std::vector<uint32_t> cells(nodes.size(), plans.size() - 1);
  std::vector<bool> is_covered(nodes.size());  // by a region above it
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (const auto own = cell_at.find(outline.origins[i]); own != cell_at.end()) {
      map.parents[own->second] = std::exchange(cells[i], own->second);
      map.places[own->second] = place_of(i);
    }
    const uint32_t left = nodes[i].left;
    const bool ends = left == 0 || (boxes[left] == boxes[i] && boxes[left + 1] == boxes[i]);
    if (ends && i > 0 && !is_covered[i] && !boxes[i].is_empty(space)) {
      map.regions.push_back({boxes[i], 0, cells[i], i, place_of(i)});
    }
    if (left == 0) continue;
    cells[left] = cells[left + 1] = cells[i];
    is_covered[left] = is_covered[left + 1] = ends || is_covered[i];
  }
  std::ranges::stable_sort(map.regions, {}, &Region::cell);
  return map;
}

}  // namespace deepwood

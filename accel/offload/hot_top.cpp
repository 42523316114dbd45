#include "accel/offload/hot_top.h"

#include <queue>
#include <tuple>

namespace deepwood {
namespace {

struct NodeHeat {
  double cover = 0;
  uint32_t cell = HotTop::kNoCell;
  uint32_t depth = 0;
  bool kept = false;
};

std::vector<NodeHeat> heat_of(const Tree& tree, std::span<const uint32_t> cell_roots) {
  std::vector<NodeHeat> heat(tree.nodes.size());
  for (uint32_t cell = 0; cell < cell_roots.size(); ++cell) heat[cell_roots[cell]].cell = cell;
  for (size_t i = 0; i < heat.size(); ++i) {
    if (tree.nodes[i].is_leaf()) continue;
    for (NodeHeat& child : std::span(heat).subspan(tree.nodes[i].left, 2)) {
      child.depth = heat[i].depth + 1;
      if (child.cell == HotTop::kNoCell) child.cell = heat[i].cell;
    }
  }
  for (size_t i = heat.size(); i-- > 0;) {
    const Node& node = tree.nodes[i];
    // The least cover ranks subtrees by size in a model that has none.
    heat[i].cover = node.is_leaf()
                        ? (tree.covers[node.leaf()] > 0 ? tree.covers[node.leaf()] : 1e-9)
                        : heat[node.left].cover + heat[node.left + 1].cover;
  }
  return heat;
}

void keep_hottest(const Tree& tree, std::span<const uint32_t> cell_roots, const TopLimits& limits,
                  std::vector<NodeHeat>& heat) {
  // The cell's cover and its root, the earlier first; then the node's cover, and the node.
  std::priority_queue<std::tuple<double, uint32_t, double, uint32_t>> frontier;
  const auto offer = [&](uint32_t node) {
    if (tree.nodes[node].is_leaf() || heat[node].depth >= limits.depth) return;
    const uint32_t root = cell_roots[heat[node].cell];
    frontier.emplace(heat[root].cover, ~root, heat[node].cover, node);
  };
  offer(0);
  size_t set_room = limits.set_codes;
  for (size_t room = limits.splits; room > 0 && !frontier.empty();) {
    const uint32_t at = std::get<3>(frontier.top());
    frontier.pop();
    const Node& node = tree.nodes[at];
    const size_t cost = limits.split_cost != nullptr ? limits.split_cost(tree, node) : 1;
    const size_t codes = node.is_set() ? 1 + tree.set(node).size() : 0;
    if (cost > room || codes > set_room) continue;
    set_room -= codes;
    room -= cost;
    heat[at].kept = true;
    offer(node.left);
    offer(node.left + 1);
  }
}

}  // namespace

size_t memory_to_cut(size_t splits, size_t set_codes) {
  const size_t each = 2 * sizeof(NodeHeat) + 2 * 32 + 2 * sizeof(HotTop::Terminal);
  return (splits + 1) * each + 2 * Tree::memory_size(splits, 0, set_codes);
}

HotTop cut_hot_top(const Tree& tree, std::span<const uint32_t> cell_roots,
                   const TopLimits& limits) {
  std::vector<NodeHeat> heat = heat_of(tree, cell_roots);
  keep_hottest(tree, cell_roots, limits, heat);

  HotTop top;
  Tree& cut = top.tree;
  cut.nodes.resize(1);
  std::vector<std::pair<uint32_t, uint32_t>> stack = {{0, 0}};  // in the tree, and in the top
  while (!stack.empty()) {
    const auto [from, to] = stack.back();
    stack.pop_back();
    const Node& node = tree.nodes[from];
    if (!heat[from].kept) {
      cut.nodes[to].test = top.terminals.size();
      cut.covers.push_back(heat[from].cover);
      top.terminals.push_back(node.is_leaf() ? HotTop::Terminal{.leaf = node.leaf()}
                                             : HotTop::Terminal{.cell = heat[from].cell});
      continue;
    }
    const auto left = static_cast<uint32_t>(cut.nodes.size());
    cut.nodes[to] = {node.is_set() ? std::ssize(cut.sets) : node.threshold, left, node.test};
    cut.nodes.resize(left + 2);
    if (node.is_set()) {
      const std::span<const uint32_t> codes = tree.set(node);
      cut.sets.push_back(codes.size());
      cut.sets.insert(cut.sets.end(), codes.begin(), codes.end());
    }
    stack.emplace_back(node.left + 1, left + 1);
    stack.emplace_back(node.left, left);
  }
  return top;
}

}  // namespace deepwood

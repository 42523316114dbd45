#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "index/box.h"
#include "layout/model/reference.h"

// The upper part of a tree, and where its nodes lie in a Space.
namespace deepwood {

struct Outline {
  Tree shape;                     // only nodes and sets; a leaf stands for a whole subtree
  std::vector<uint32_t> origins;  // by node: the same node in the tree that it came from
};

// Keeps the splits above the nodes for which `stops` holds.
Outline outline_of(const Tree& tree, const std::function<bool(uint32_t node)>& stops);

// By leaf, its node.
std::vector<uint32_t> leaf_nodes(const Tree& shape);

// The axis that a split tests, if the space has it.
std::optional<size_t> axis_of(const Space& space, const Node& node);

// By node, a box that takes every row that reaches it.
std::vector<Box> boxes_of(const Tree& shape, const Space& space);

// Rows like those to be scored, and where each lies on the curve's axes.
struct Crowd {
  Crowd(std::span<const KeyedRow> rows, const Space& space);

  std::span<const KeyedRow> rows;
  std::vector<Spot> spots;
};

// By node, the centre of its box, drawn towards the rows that reach it. Features that move together
// leave most of a box empty, and its rows say which part is not.
std::vector<Spot> centres_of(const Tree& shape, const Space& space, std::span<const Box> boxes,
                             const Crowd& crowd);

}  // namespace deepwood

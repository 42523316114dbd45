#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "accel/fpga/host/features.h"
#include "layout/model/tree.h"

// Trees in the engines' own terms.
namespace deepwood::fpga {

// Where a row goes next.
struct Link {
  enum Kind : uint8_t { kLeaf, kPiece, kNode };
  Kind kind = kLeaf;
  uint32_t index = 0;  // the tree's number for the leaf, or a place among the pieces or the nodes
};

struct EngineNode {
  uint32_t feature = 0;
  uint32_t operand = 0;  // a key, or a mask
  bool is_mask = false;
  bool missing_left = false;
  Link left;
  Link right;
};

// As much of a tree as an engine takes: nearly always all of it. A tree whose category sets or
// features are too many for that has several pieces. Every row goes through each, and the host
// follows the exits from the top one.
struct Piece {
  // The root is first. A child that is no node has the place of its exit as its index.
  std::vector<EngineNode> nodes;
  // To leaves and to earlier pieces. A whole tree has none: its children are its leaves' numbers.
  std::vector<Link> exits;
  double steps = 0;  // that a row is expected to take
};

// The most nodes that `add_pieces` makes of a tree, with `set_codes` as in TreeEntry.
constexpr size_t most_nodes(size_t splits, size_t set_codes) { return 1 + splits + 4 * set_codes; }
// And the most pieces that it makes of that many nodes.
constexpr size_t most_pieces(size_t nodes, size_t limit) {
  return nodes <= limit ? 1 : 1 + 8 * nodes / limit;
}

// Appends the tree's pieces, the top one last. None has more than `limit` nodes, which is 8 or
// more.
void add_pieces(const Tree& tree, const Features& features, size_t limit,
                std::vector<Piece>& pieces);

}  // namespace deepwood::fpga

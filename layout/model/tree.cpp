#include "layout/model/tree.h"

#include <algorithm>
#include <bit>

namespace deepwood {
namespace {

bool same_test(const Tree& tree, const Node& a, const Node& b) {
  if (a.test != b.test) return false;
  return a.is_set() ? std::ranges::equal(tree.set(a), tree.set(b)) : a.threshold == b.threshold;
}

// Whether the subtree at `node` makes the tests of the leftmost path from `model` down.
bool repeats(const Tree& tree, const Node& node, const Node& model) {
  if (node.is_leaf() || model.is_leaf()) return node.is_leaf() == model.is_leaf();
  const Node& next = tree.nodes[model.left];
  return same_test(tree, node, model) && repeats(tree, tree.nodes[node.left], next) &&
         repeats(tree, tree.nodes[node.left + 1], next);
}

}  // namespace

void Tree::clear() {
  nodes.clear();
  sets.clear();
  values.clear();
  term_ends.clear();
  terms.clear();
  covers.clear();
  ids.clear();
}

size_t Tree::memory_size(size_t splits, size_t terms, size_t set_codes) {
  constexpr size_t kPerLeaf = 2 * sizeof(Node) + 2 * sizeof(double) + 2 * sizeof(uint32_t);
  return (splits + 1) * kPerLeaf + terms * sizeof(Term) + set_codes * sizeof(uint32_t);
}

void Tree::reserve(size_t splits, size_t term_count, size_t set_codes) {
  nodes.reserve(2 * splits + 1);
  sets.reserve(set_codes);
  if (role.leaf_kind == LeafKind::kScalar) {
    values.reserve(splits + 1);
  } else {
    term_ends.reserve(splits + 1);
  }
  terms.reserve(term_count);
  covers.reserve(splits + 1);
  ids.reserve(splits + 1);
}

bool is_symmetric(const Tree& tree) {
  size_t depth = 0;
  for (uint32_t at = 0; !tree.nodes[at].is_leaf(); at = tree.nodes[at].left) ++depth;
  return std::has_single_bit(tree.leaf_count()) &&
         static_cast<size_t>(std::countr_zero(tree.leaf_count())) == depth &&
         repeats(tree, tree.nodes[0], tree.nodes[0]);
}

}  // namespace deepwood

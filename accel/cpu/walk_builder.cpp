#include "accel/cpu/walk_builder.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "accel/leaves.h"

namespace deepwood {

size_t WalkBuilder::memory_size(std::span<const TreeEntry> trees) {
  size_t bytes = 0;
  for (const TreeEntry& tree : trees)
    bytes += 2 * sizeof(WalkTree) + padded_terms(tree) * sizeof(Term);
  return 2 * bytes;
}

double WalkBuilder::cycles_per_row(std::span<const TreeEntry> trees) {
  double cycles = 0;
  for (const TreeEntry& tree : trees) cycles += 3 + 3.0 * tree.terms / (tree.splits + 1.0);
  return cycles;
}

WalkBuilder::WalkBuilder(const Schema& schema, WalkProgram& program)
    : destinations_(schema), program_(program) {
  program.raw_count = schema.raw_columns.size();
}

void WalkBuilder::begin_tree(const Tree& tree, uint32_t root) {
  program_.roots.push_back(root);
  program_.trees.push_back({destinations_.of(tree.role), 1, tree.role.weight});
}

void WalkBuilder::put_leaf(const Tree& tree, uint32_t leaf, void* out) {
  const Destination& to = program_.trees.back().to;
  if (to.leaf_kind == LeafKind::kScalar) {
    const double value = weighted(tree.values[leaf], tree.role.weight, to.precision);
    std::memcpy(out, &value, sizeof(value));
    return;
  }
  std::vector<Term>& terms = program_.terms;
  TermRun run{static_cast<uint32_t>(terms.size()), 0};
  if (to.leaf_kind == LeafKind::kLinear) {
    run = append_linear(tree, leaf, terms);
  } else {
    for (const Term& term : tree.terms_of(leaf)) {
      terms.push_back({term.index, weighted(term.value, tree.role.weight, to.precision)});
      ++run.count;
    }
    if (run.count == 1) share_pure_leaf(run);
  }
  std::memcpy(out, &run, sizeof(run));
}

// Most leaves of a classifier vote for one class. Sharing those terms keeps them in the cache.
void WalkBuilder::share_pure_leaf(TermRun& run) {
  std::vector<Term>& terms = program_.terms;
  const Term term = terms.back();
  pure_terms_.resize(std::max<size_t>(pure_terms_.size(), term.index + 1), UINT32_MAX);
  uint32_t& known = pure_terms_[term.index];
  if (known != UINT32_MAX && terms[known].value == term.value) {
    terms.pop_back();
    run.first = known;
  } else {
    known = run.first;
  }
}

Kernel::Needs WalkBuilder::finish(size_t node_bytes, double cycles) {
  const std::vector<WalkTree> trees = std::move(program_.trees);
  const std::vector<uint32_t> roots = std::move(program_.roots);
  program_.trees.reserve(trees.size());
  program_.roots.reserve(trees.size());
  for (const uint32_t t :
       order_by_destination(trees.size(), [&](size_t t) { return trees[t].to; })) {
    program_.trees.push_back(trees[t]);
    program_.roots.push_back(roots[t]);
  }
  for (size_t t = trees.size(); t-- > 1;) {
    WalkTree& before = program_.trees[t - 1];
    if (before.to == program_.trees[t].to) before.alike += program_.trees[t].alike;
  }
  program_.sets.shrink_to_fit();
  program_.terms.shrink_to_fit();

  Kernel::Needs needs;
  // A large tree is worth its trip through the cache only if many rows take it together.
  const size_t tree_bytes = node_bytes / std::max<size_t>(trees.size(), 1);
  needs.chunk_rows = std::clamp<size_t>(std::bit_floor(tree_bytes / 8), kWalksInFlight, 1 << 16);
  needs.scratch = sizeof(Walks);
  needs.memory = node_bytes + memory_of(program_.trees) + memory_of(program_.roots) +
                 memory_of(program_.sets) + memory_of(program_.terms);
  needs.cost = {cycles * kCycle, 1};
  return needs;
}

}  // namespace deepwood

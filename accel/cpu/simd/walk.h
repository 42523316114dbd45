#pragma once

#include <bit>

#include "accel/cpu/walk.h"
#include "accel/leaves.h"
#include "layout/format/cell.h"

namespace deepwood {

// `Ops` only keeps each instruction set's copy apart.
template <class Ops, class Key>
class Walker {
 public:
  template <class Link>
  static void score(const WalkProgram<Key, Link>& program, const KeyBlock& block, size_t rows,
                    const Sums& sums, std::byte* scratch) {
    auto& walks = *reinterpret_cast<Walks<Key>*>(scratch);
    const auto* keys = static_cast<const Key*>(block.keys);
    const auto* sets = reinterpret_cast<const std::byte*>(program.sets.data());
    auto run = finish_walks<Link, Tests::kAny>;
    if (program.sets.empty()) {
      run = has_missing(keys, rows * block.row_stride) ? finish_walks<Link, Tests::kMissing>
                                                       : finish_walks<Link, Tests::kPlain>;
    }
    const size_t together = rows < kWalksInFlight ? kWalksInFlight / rows : 1;
    for (size_t t = 0; t < program.trees.size(); t += together) {
      const WalkTree* trees = &program.trees[t];
      const size_t tree_count = std::min(together, program.trees.size() - t);
      for (size_t first = 0; first < rows; first += kWalksInFlight) {
        const size_t count = std::min(kWalksInFlight, rows - first);
        for (size_t i = 0; i < tree_count; ++i) {
          for (size_t r = 0; r < count; ++r) {
            walks.rows[i * count + r] = keys + (first + r) * block.row_stride;
            walks.nodes[i * count + r] = trees[i].root;
          }
        }
        run(program.nodes, program.test_bits, sets, walks, tree_count * count);
        for (size_t i = 0; i < tree_count; ++i) {
          with_real(trees[i].to.precision, [&]<class Real>(Real) {
            add_leaves<Real>(program, trees[i], &walks.nodes[i * count], block, sums, first, count);
          });
        }
      }
    }
  }

  static void walk_cell(const Cell& cell, const KeyBlock& block, std::span<const uint32_t> rows,
                        uint16_t* terminals, std::byte* scratch) {
    const auto* keys = static_cast<const Key*>(block.keys);
    // Expanding a split costs about a twentieth of taking a row through the stored form.
    if (cell.header().splits == 0 || 20 * rows.size() < cell.header().splits + 60U) {
      for (const uint32_t row : rows)
        *terminals++ = walk_stored(cell, keys + row * block.row_stride);
      return;
    }
    auto& walks = *reinterpret_cast<Walks<Key>*>(scratch);
    auto* nodes = reinterpret_cast<WalkNode<Key, uint64_t>*>(scratch + sizeof(walks));
    const auto run = cell.header().set_words > 0 ? finish_walks<uint64_t, Tests::kAny>
                                                 : finish_walks<uint64_t, Tests::kMissing>;
    for (size_t first = 0; first < rows.size(); first += kWalksInFlight) {
      const size_t count = std::min(kWalksInFlight, rows.size() - first);
      for (size_t r = 0; r < count; ++r) {
        walks.rows[r] = keys + rows[first + r] * block.row_stride;
        walks.nodes[r] = 0;
        __builtin_prefetch(walks.rows[r]);
        __builtin_prefetch(walks.rows[r] + block.row_stride - 1);
      }
      if (first == 0) expand(cell, nodes);  // while the rows arrive
      run(nodes, 32, cell.sets(), walks, count);
      for (size_t r = 0; r < count; ++r) *terminals++ = cell.terminal(walks.nodes[r]);
    }
  }

 private:
  enum class Tests : uint8_t { kPlain, kMissing, kAny };

  static bool has_missing(const Key* keys, size_t count) {
    Key found = 0;
    for (size_t i = 0; i < count; ++i) found |= keys[i] == kMissingKey<Key> ? 1 : 0;
    return found != 0;
  }

  // Takes each walk from its node to a leaf.
  template <class Link, Tests kTests>
  static void finish_walks(const WalkNode<Key, Link>* nodes, uint32_t test_bits,
                           const std::byte* sets, Walks<Key>& walks, size_t count) {
    const Link slot_mask = (Link{1} << test_bits) - (1 << kSlotShift);
    for (size_t i = 0; i < count; ++i) walks.active[i] = i;
    while (count > 0) {
      size_t kept = 0;
#pragma GCC unroll 2
      for (size_t i = 0; i < count; ++i) {
        const size_t walk = walks.active[i];
        const size_t at = walks.nodes[walk];
        const Link link = nodes[at].link;
        const Key threshold = nodes[at].threshold;
        const Key key = load<Key>(reinterpret_cast<const std::byte*>(walks.rows[walk]) +
                                  (link & slot_mask) * (sizeof(Key) >> kSlotShift));
        size_t right = kTests == Tests::kPlain ? key > threshold : is_above(key, threshold, link);
        if constexpr (kTests == Tests::kAny) {
          const size_t is_set = -static_cast<size_t>((link & kSetTest) != 0);
          const size_t member = is_member(key, sets + (threshold & is_set) * 4, link);
          right ^= (right ^ member) & is_set;
        }
        const size_t children = link >> test_bits;
        const size_t next = at + (children >> 2) + right;
        __builtin_prefetch(nodes + next);
        walks.nodes[walk] = next;
        walks.active[kept] = walk;
        kept += ~children >> right & 1;
      }
      count = kept;
    }
  }

  template <class Real, class Link>
  [[gnu::always_inline]] static void add_leaves(const WalkProgram<Key, Link>& program,
                                                const WalkTree& tree, const uint32_t* leaves,
                                                const KeyBlock& block, const Sums& sums,
                                                size_t first, size_t count) {
    const auto leaf = [&](size_t r) {
      return reinterpret_cast<const std::byte*>(program.nodes + leaves[r]);
    };
    Real* out = sums.column<Real>(tree.to.sum) + first;
    if (tree.to.leaf_kind == LeafKind::kScalar) {
      for (size_t r = 0; r < count; ++r) out[r] += static_cast<Real>(load<double>(leaf(r)));
      return;
    }
    for (size_t r = 0; r < count; ++r) {
      const auto run = load<TermRun>(leaf(r));
      const std::span terms(program.terms.data() + run.first, run.count);
      if (tree.to.leaf_kind == LeafKind::kLinear) {
        const double value = linear_value(terms, block.raw + (first + r) * program.raw_count);
        out[r] += static_cast<Real>(weighted(value, tree.weight, tree.to.precision));
        continue;
      }
      for (const Term& term : terms) {
        sums.column<Real>(tree.to.sum + term.index)[first + r] += static_cast<Real>(term.value);
      }
    }
  }

  static uint32_t walk_stored(const Cell& cell, const Key* keys) {
    uint32_t node = 0;
    while (cell.is_split(node)) {
      const uint32_t split = cell.splits_before(node);
      const uint32_t test = cell.test(split);
      const Key key = keys[test >> kSlotShift];
      const Key threshold = cell.threshold<Key>(split);
      const bool right = (test & kSetTest) != 0
                             ? is_member(key, cell.sets() + 4 * size_t(threshold), test)
                             : is_above(key, threshold, test);
      node = 2 * split + 1 + static_cast<uint32_t>(right);
    }
    return cell.terminal(node);
  }

  // Writes the splits only: a walk never looks at the leaf that it ends on.
  static void expand(const Cell& stored, WalkNode<Key, uint64_t>* nodes) {
    const Cell cell = stored;  // a copy that the stores below cannot touch stays in registers
    uint32_t split = 0;
    for (uint32_t word = 0; split < cell.header().splits; ++word) {
      for (uint32_t bits = cell.shape(word); bits != 0; bits &= bits - 1, ++split) {
        const uint32_t node = 32 * word + __builtin_ctz(bits);
        const uint32_t left = 2 * split + 1;
        const uint32_t leaves = (cell.is_split(left) ? 0 : 1) | (cell.is_split(left + 1) ? 0 : 2);
        nodes[node] = {cell.threshold<Key>(split),
                       uint64_t{(left - node) << 2 | leaves} << 32 | cell.test(split)};
      }
    }
  }
};

}  // namespace deepwood

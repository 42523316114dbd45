#pragma once

#include <algorithm>

#include "accel/cpu/walk.h"
#include "accel/leaves.h"
#include "index/key.h"
#include "layout/format/bytes.h"

namespace deepwood {

// Starts walks and adds their leaves, whatever a step is. A node's place counts `kUnit` bytes.
// `Ops` only keeps each instruction set's copy apart.
template <class Ops, size_t kUnit>
class WalkDriver {
 public:
  // `keys` belong to the rows from `first` on. finish(walks, count) takes walks to their leaves.
  template <class Key, class Finish>
  static void drive(const WalkProgram& program, const Key* keys, size_t stride, const double* raw,
                    size_t first, size_t rows, const Sums& sums, Walks& walks, Finish finish) {
    const size_t together = rows < kWalksInFlight ? kWalksInFlight / rows : 1;
    for (size_t t = 0; t < program.trees.size(); t += together) {
      const size_t trees = std::min(together, program.trees.size() - t);
      for (size_t done = 0; done < rows; done += kWalksInFlight) {
        const size_t count = std::min(kWalksInFlight, rows - done);
        start(walks, &program.roots[t], trees, keys + done * stride, stride, count);
        finish(walks, trees * count);
        for (size_t i = 0, alike = 0; i < trees; i += alike) {
          const WalkTree& tree = program.trees[t + i];
          alike = std::min<size_t>(tree.alike, trees - i);
          with_real(tree.to.precision, [&]<class Real>(Real) {
            add_leaves<Real>(program, {&tree, alike}, walks.nodes + i, trees, raw, sums,
                             first + done, count);
          });
        }
      }
    }
  }

  template <class Key>
  static bool has_missing(const Key* keys, size_t count) {
    Key found = 0;
    for (size_t i = 0; i < count; ++i) found |= keys[i] == kMissingKey<Key> ? 1 : 0;
    return found != 0;
  }

  // step(i, row, node) moves the i-th walk of a round to a child, and says whether that is a split.
  // Before any of them, `prepare` gets the same arguments for each.
  template <class Step, class... Prepare>
  [[gnu::always_inline]] static void step_in_turn(Walks& walks, size_t count, Step step,
                                                  Prepare... prepare) {
    const auto round = [&](auto walk_at) {
#pragma GCC unroll 2
      for (size_t i = 0; i < count; ++i) {
        (prepare(i, walks.rows[walk_at(i)], walks.nodes[walk_at(i)]), ...);
      }
      size_t kept = 0;
#pragma GCC unroll 2
      for (size_t i = 0; i < count; ++i) {
        const size_t walk = walk_at(i);
        walks.active[kept] = walk;
        kept += step(i, walks.rows[walk], walks.nodes[walk]);
      }
      count = kept;
    };
    round([](size_t i) { return i; });
    // NOLINTNEXTLINE(bugprone-infinite-loop): `round` lowers the count.
    while (count > 0) round([&](size_t i) { return walks.active[i]; });
  }

 private:
  // Row after row, and in each row tree after tree.
  template <class Key>
  [[gnu::always_inline]] static void start(Walks& walks, const uint32_t* __restrict roots,
                                           size_t trees, const Key* keys, size_t stride,
                                           size_t rows) {
    const auto row = [&](size_t r) {
      return reinterpret_cast<const std::byte*>(keys + r * stride);
    };
    if (trees == 1) {
      for (size_t r = 0; r < rows; ++r) walks.rows[r] = row(r);
      std::fill_n(walks.nodes, rows, *roots);
      return;
    }
    for (size_t r = 0; r < rows; ++r) {
      for (size_t t = 0; t < trees; ++t) {
        walks.rows[r * trees + t] = row(r);
        walks.nodes[r * trees + t] = roots[t];
      }
    }
  }

  template <class Real>
  [[gnu::always_inline]] static void add_leaves(const WalkProgram& program,
                                                std::span<const WalkTree> trees,
                                                const uint32_t* leaves, size_t stride,
                                                const double* raw, const Sums& sums, size_t first,
                                                size_t rows) {
    const auto leaf = [&, nodes = program.nodes](size_t at) { return nodes + leaves[at] * kUnit; };
    const auto value = [&](size_t at) { return static_cast<Real>(load<double>(leaf(at))); };
    const Destination to = trees[0].to;
    const size_t alike = trees.size();
    Real* out = sums.column<Real>(to.sum) + first;
    if (to.leaf_kind == LeafKind::kScalar && stride == 1) {
      for (size_t r = 0; r < rows; ++r) out[r] += value(r);
      return;
    }
    for (size_t r = 0; r < rows; ++r) {
      if (to.leaf_kind == LeafKind::kScalar) {
        Real sum = out[r];
#pragma GCC unroll 4
        for (size_t t = 0; t < alike; ++t) sum += value(r * stride + t);
        out[r] = sum;
        continue;
      }
      for (size_t t = 0; t < trees.size(); ++t) {
        const auto run = load<TermRun>(leaf(r * stride + t));
        const std::span terms(program.terms.data() + run.first, run.count);
        if (to.leaf_kind == LeafKind::kLinear) {
          const double linear =
              padded_value(terms.data(), run.count, raw + (first + r) * program.raw_count);
          out[r] += static_cast<Real>(weighted(linear, trees[t].weight, to.precision));
          continue;
        }
        for (const Term& term : terms) {
          sums.column<Real>(to.sum + term.index)[first + r] += static_cast<Real>(term.value);
        }
      }
    }
  }
};

}  // namespace deepwood

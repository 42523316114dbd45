#include "accel/cpu/walk.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "accel/cpu/isa.h"
#include "accel/leaves.h"
#include "io/base/aligned_buffer.h"
#include "layout/format/category_set.h"

namespace deepwood {
namespace {

struct Shape {
  size_t nodes = 0;
  size_t terms = 0;
  size_t set_words = 0;  // at most
  uint32_t test_bits = 0;
  bool wide = false;  // whether a node takes 16 bytes
  double cycles_per_row = 0;

  size_t node_bytes() const { return nodes * (wide ? 16 : 8); }
};

Shape shape_of(const Schema& schema, std::span<const TreeEntry> trees) {
  Shape shape;
  size_t largest = 0;
  for (const TreeEntry& tree : trees) {
    const size_t nodes = 2 * std::max<size_t>(tree.splits, 1) + 2;
    largest = std::max(largest, nodes);
    shape.nodes += nodes;
    shape.terms += tree.terms;
    shape.set_words += 9 * size_t{tree.set_codes};
    const double terms = static_cast<double>(tree.terms) / (tree.splits + 1.0);
    shape.cycles_per_row += 10 + tree.mean_depth * (tree.set_codes > 0 ? 9 : 5) + 3 * terms;
  }
  shape.test_bits = kSlotShift + std::bit_width(schema.slots.size());
  shape.wide =
      schema.keys == Precision::kFloat64 || shape.test_bits + 2 + std::bit_width(largest) > 32;
  return shape;
}

template <class Key, class Link>
class WalkKernel final : public Kernel {
 public:
  WalkKernel(Routine<WalkProgram<Key, Link>> routine, const Schema& schema, const Shape& shape)
      : routine_(routine), destinations_(schema), shape_(shape), buffer_(shape.node_bytes()) {
    program_.nodes = nodes();
    program_.test_bits = shape.test_bits;
    program_.raw_count = schema.raw_columns.size();
    needs_.scratch = sizeof(Walks<Key>);
  }

  // The root is at an odd place, so that no pair of children straddles a cache line.
  void add(const Tree& tree) override {
    const Destination to = destinations_.of(tree.role);
    const auto root = static_cast<uint32_t>(used_ + 1);
    program_.trees.push_back({root, to, tree.role.weight});
    WalkNode<Key, Link>* out = nodes() + root;
    if (tree.nodes[0].is_leaf()) {  // walks start at a split, so it gets one that decides nothing
      out[0] = {0, link(0, 3, 1)};
      put_leaf(tree, 0, to, out[1]);
      out[2] = out[1];
      used_ += 4;
      return;
    }
    for (size_t i = 0; i < tree.nodes.size(); ++i) {
      const Node& node = tree.nodes[i];
      if (node.is_leaf()) {
        put_leaf(tree, node.leaf(), to, out[i]);
        continue;
      }
      const uint32_t leaves =
          (tree.nodes[node.left].is_leaf() ? 1 : 0) | (tree.nodes[node.left + 1].is_leaf() ? 2 : 0);
      out[i] = {static_cast<Key>(node.is_set() ? std::ssize(program_.sets) : node.threshold),
                link(node.test, leaves, node.left - i)};
      if (node.is_set()) append_set(tree.set(node), program_.sets);
    }
    used_ += tree.nodes.size() + 1;
  }

  bool finish() override {
    program_.sets.shrink_to_fit();
    program_.terms.shrink_to_fit();
    // A large tree is worth its trip through the cache only if many rows take it together.
    const size_t nodes_per_tree = shape_.nodes / std::max<size_t>(program_.trees.size(), 1);
    needs_.chunk_rows =
        std::clamp<size_t>(std::bit_floor(nodes_per_tree / 2), kWalksInFlight, 1 << 16);
    needs_.memory = buffer_.size() + memory_of(program_.trees) + memory_of(program_.sets) +
                    memory_of(program_.terms);
    needs_.cost = {shape_.cycles_per_row * kCycle, 1};
    return true;
  }

  void accumulate(const KeyBlock& keys, size_t rows, const Sums& sums,
                  std::byte* scratch) const override {
    routine_(program_, keys, rows, sums, scratch);
  }

 private:
  WalkNode<Key, Link>* nodes() { return reinterpret_cast<WalkNode<Key, Link>*>(buffer_.data()); }

  Link link(uint32_t test, uint32_t leaves, size_t distance) const {
    return (static_cast<Link>(distance) << 2 | leaves) << program_.test_bits | test;
  }

  void put_leaf(const Tree& tree, uint32_t leaf, const Destination& to, WalkNode<Key, Link>& node) {
    if (to.leaf_kind == LeafKind::kScalar) {
      const double value = weighted(tree.values[leaf], tree.role.weight, to.precision);
      std::memcpy(&node, &value, sizeof(value));
      return;
    }
    std::vector<Term>& terms = program_.terms;
    TermRun run{static_cast<uint32_t>(terms.size()), 0};
    for (Term term : tree.terms_of(leaf)) {
      if (to.leaf_kind == LeafKind::kVector) {
        term.value = weighted(term.value, tree.role.weight, to.precision);
      }
      terms.push_back(term);
      ++run.count;
    }
    if (run.count == 1) share_pure_leaf(run);
    std::memcpy(&node, &run, sizeof(run));
  }

  // Most leaves of a classifier vote for one class. Sharing those terms keeps them in the cache.
  void share_pure_leaf(TermRun& run) {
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

  Routine<WalkProgram<Key, Link>> routine_;
  Destinations destinations_;
  Shape shape_;
  AlignedBuffer buffer_;
  size_t used_ = 0;
  std::vector<uint32_t> pure_terms_;  // by sum
  WalkProgram<Key, Link> program_;
};

}  // namespace

std::optional<Forecast> forecast_walk(const Isa& /*isa*/, const Schema& schema,
                                      std::span<const TreeEntry> trees) {
  const Shape shape = shape_of(schema, trees);
  if (std::max({shape.nodes, shape.terms, 2 * shape.set_words}) > UINT32_MAX) return std::nullopt;
  const size_t growing = trees.size() * sizeof(WalkTree) + shape.terms * sizeof(Term) +
                         shape.set_words * sizeof(uint32_t);
  return Forecast{shape.node_bytes() + 2 * growing,
                  static_cast<double>(shape.nodes + shape.terms) * 15e-9,
                  {shape.cycles_per_row * kCycle, 1}};
}

std::unique_ptr<Kernel> make_walk(const Isa& isa, const Schema& schema,
                                  std::span<const TreeEntry> trees) {
  const Shape shape = shape_of(schema, trees);
  if (schema.keys == Precision::kFloat64) {
    return std::make_unique<WalkKernel<int64_t, uint64_t>>(isa.wide.walk, schema, shape);
  }
  if (shape.wide) {
    return std::make_unique<WalkKernel<int32_t, uint64_t>>(isa.narrow.wide_walk, schema, shape);
  }
  return std::make_unique<WalkKernel<int32_t, uint32_t>>(isa.narrow.walk, schema, shape);
}

}  // namespace deepwood

#include "accel/cpu/walk.h"

#include <algorithm>
#include <bit>

#include "accel/cpu/isa.h"
#include "accel/cpu/walk_builder.h"
#include "io/base/aligned_buffer.h"
#include "layout/format/category_set.h"

namespace deepwood {
namespace {

struct WalkShape {
  size_t nodes = 0;
  size_t terms = 0;
  size_t set_words = 0;  // at most
  uint32_t test_bits = 0;
  bool wide = false;  // whether a node takes 16 bytes
  double cycles_per_row = 0;

  size_t node_bytes() const { return nodes * (wide ? 16 : 8); }
};

WalkShape walk_shape(const Schema& schema, std::span<const TreeEntry> trees) {
  WalkShape shape;
  shape.cycles_per_row = WalkBuilder::cycles_per_row(trees);
  size_t largest = 0;
  for (const TreeEntry& tree : trees) {
    const size_t nodes = 2 * std::max<size_t>(tree.splits, 1) + 2;
    largest = std::max(largest, nodes);
    shape.nodes += nodes;
    shape.terms += padded_terms(tree);
    shape.set_words += 9 * size_t{tree.set_codes};
    shape.cycles_per_row += tree.mean_depth * (tree.set_codes > 0 ? 14 : 5);
  }
  shape.test_bits = kSlotShift + std::bit_width(schema.slots.size());
  shape.wide =
      schema.keys == Precision::kFloat64 || shape.test_bits + 2 + std::bit_width(largest) > 32;
  return shape;
}

template <class Key, class Link>
class WalkKernel final : public Kernel {
 public:
  WalkKernel(Routine<WalkProgram> routine, const Schema& schema, const WalkShape& shape)
      : routine_(routine), builder_(schema, program_), shape_(shape), buffer_(shape.node_bytes()) {
    program_.nodes = buffer_.data();
    program_.test_bits = shape.test_bits;
  }

  // The root is at an odd place, so that no pair of children straddles a cache line.
  void add(const Tree& tree) override {
    const auto root = static_cast<uint32_t>(used_ + 1);
    builder_.begin_tree(tree, root);
    WalkNode<Key, Link>* out = nodes() + root;
    if (tree.nodes[0].is_leaf()) {  // walks start at a split, so it gets one that decides nothing
      out[0] = {0, link(0, 3, 1)};
      builder_.put_leaf(tree, 0, out + 1);
      out[2] = out[1];
      used_ += 4;
      return;
    }
    for (size_t i = 0; i < tree.nodes.size(); ++i) {
      const Node& node = tree.nodes[i];
      if (node.is_leaf()) {
        builder_.put_leaf(tree, node.leaf(), out + i);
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
    needs_ = builder_.finish(buffer_.size(), shape_.cycles_per_row);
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

  Routine<WalkProgram> routine_;
  WalkProgram program_;
  WalkBuilder builder_;
  WalkShape shape_;
  AlignedBuffer buffer_;
  size_t used_ = 0;
};

}  // namespace

std::optional<Forecast> forecast_walk(const Isa& /*isa*/, const Schema& schema,
                                      std::span<const TreeEntry> trees) {
  const WalkShape shape = walk_shape(schema, trees);
  if (std::max({shape.nodes, shape.terms, 2 * shape.set_words}) > UINT32_MAX) return std::nullopt;
  return Forecast{
      shape.node_bytes() + WalkBuilder::memory_size(trees) + 2 * shape.set_words * sizeof(uint32_t),
      static_cast<double>(30 * (shape.nodes + shape.terms) + shape.set_words) * 0.5e-9,
      {shape.cycles_per_row * kCycle, 1}};
}

std::unique_ptr<Kernel> make_walk(const Isa& isa, const Schema& schema,
                                  std::span<const TreeEntry> trees) {
  const WalkShape shape = walk_shape(schema, trees);
  if (schema.keys == Precision::kFloat64) {
    return std::make_unique<WalkKernel<int64_t, uint64_t>>(isa.wide.walk, schema, shape);
  }
  if (shape.wide) {
    return std::make_unique<WalkKernel<int32_t, uint64_t>>(isa.narrow.wide_walk, schema, shape);
  }
  return std::make_unique<WalkKernel<int32_t, uint32_t>>(isa.narrow.walk, schema, shape);
}

}  // namespace deepwood

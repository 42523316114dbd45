#include <algorithm>

#include "accel/cuda/rank_columns.h"
#include "accel/cuda/trees.h"

namespace deepwood::gpu {
namespace {

constexpr uint32_t kMaxPerfectDepth = 10;
constexpr uint32_t kMaxLinkedSplits = 2047;
constexpr size_t kMaxColumnsOfRanks = (size_t{1} << 24) / kBlockThreads;
// One multiprocessor's time for a row's step, estimated from the loads that it makes.
constexpr double kPerfectStep = 0.07e-9;
constexpr double kLinkedStep = 0.12e-9;

size_t ranks_size(size_t rows, size_t words) { return blocks_for(rows) * words * kWordRowBytes; }

uint32_t depth_of(const Tree& tree) {
  return std::ranges::max(leaf_ranges(tree), {}, &LeafRange::depth).depth;
}

template <class Key>
class ShallowTrees final : public Trees {
 public:
  ShallowTrees(Gpu& gpu, const Placement& placement, bool perfect)
      : gpu_(gpu),
        schema_(placement.schema),
        entries_(placement.trees.begin(), placement.trees.end()),
        chunk_rows_(placement.chunk_rows),
        perfect_(perfect) {}

  void add(const Tree& tree) override {
    require_as_placed(depth_of(tree) <= entries_[trees_.size()].depth && tree.sets.empty());
    trees_.push_back(tree);
  }

  void finish() override {
    ranks_ = RankColumns<Key>(trees_);
    const Destinations destinations(schema_);
    const auto destination = [&](size_t tree) { return destinations.of(trees_[tree].role); };
    const std::vector<uint32_t> order = order_by_destination(trees_.size(), destination);
    Buffer image;
    std::vector<TreeGroup> groups;
    std::vector<GroupRun> runs;
    for (std::span<const uint32_t> rest = order; !rest.empty();) {
      const Destination to = destination(rest[0]);
      size_t count = 1;
      while (count < std::min<size_t>(kTreesAtOnce, rest.size()) &&
             destination(rest[count]) == to) {
        ++count;
      }
      groups.push_back(with_real(to.precision, [&]<class Real>(Real) {
        return perfect_ ? add_perfect<Real>(rest.first(count), image)
                        : add_linked<Real>(rest.first(count), image);
      }));
      if (runs.empty() || runs.back().sum != to.sum) runs.push_back({0, to.sum, to.precision});
      runs.back().end = groups.size();
      rest = rest.subspan(count);
    }
    run_count_ = runs.size();
    groups_ = append_array(image, groups);
    runs_ = append_array(image, runs);
    columns_ = append_array(image, ranks_.columns);
    thresholds_ = append_array(image, ranks_.thresholds);
    image_ = gpu_.upload(image);
    trees_ = std::vector<Tree>();
  }

  size_t scratch_bytes() const override { return rank_bytes(chunk_rows_); }
  size_t rank_bytes(size_t rows) const override { return ranks_size(rows, ranks_.words()); }

  void rank(const void* keys, size_t rows, uint8_t* ranks) const override {
    ranks_.rank(static_cast<const Key*>(keys), row_keys(schema_), rows, ranks);
  }

  void enqueue(Stream& stream, const DeviceBatch& batch) const override {
    if (batch.keys != nullptr) {
      stream.launch(RankKeys<Key>{array_at<Key>(batch.keys, 0), row_keys(schema_), batch.rows,
                                  array_at<RankColumn>(image_.get(), columns_),
                                  array_at<Key>(image_.get(), thresholds_), ranks_.words(),
                                  reinterpret_cast<uint32_t*>(batch.scratch)});
    }
    if (ranks_size(1, ranks_.words()) <= gpu_.facts().shared_memory) {
      stream.launch(perfect_ ? scorer<Perfect, true>(batch) : scorer<Linked, true>(batch));
    } else {
      stream.launch(perfect_ ? scorer<Perfect, false>(batch) : scorer<Linked, false>(batch));
    }
  }

 private:
  template <class Form, bool kShared>
  AnyKernel scorer(const DeviceBatch& batch) const {
    return ScoreShallow<Form, kShared>{image_.get(),
                                       array_at<TreeGroup>(image_.get(), groups_),
                                       array_at<GroupRun>(image_.get(), runs_),
                                       run_count_,
                                       array_at<uint32_t>(batch.scratch, 0),
                                       ranks_.words(),
                                       batch.rows,
                                       batch.sums};
  }

  template <class Real>
  Real value_of(const Tree& tree, const Node& leaf) const {
    return static_cast<Real>(weighted(tree.values[leaf.leaf()], tree.role.weight,
                                      schema_.forests[tree.role.forest].sum));
  }

  template <class Real>
  TreeGroup add_perfect(std::span<const uint32_t> members, Buffer& image) const {
    uint32_t depth = 0;
    for (const uint32_t tree : members) depth = std::max(depth, depth_of(trees_[tree]));
    const uint32_t stride = uint32_t{1} << depth;
    std::vector<uint32_t> splits(kTreesAtOnce * stride);
    std::vector<Real> values(kTreesAtOnce * stride, -0.0);
    for (size_t t = 0; t < members.size(); ++t) {
      const Tree& tree = trees_[members[t]];
      // The tree's node at each place of the heap. A leaf fills all the places below its own.
      std::vector<uint32_t> nodes(2 * stride);
      for (uint32_t at = 1; at < stride; ++at) {
        const Node& node = tree.nodes[nodes[at]];
        nodes[2 * at] = node.is_leaf() ? nodes[at] : node.left;
        nodes[2 * at + 1] = node.is_leaf() ? nodes[at] : node.left + 1;
        if (!node.is_leaf()) splits[t * stride + at] = ranks_.split(node);
      }
      for (uint32_t at = 0; at < stride; ++at) {
        values[t * stride + at] = value_of<Real>(tree, tree.nodes[nodes[stride + at]]);
      }
    }
    const auto nodes = static_cast<uint32_t>(append_array(image, splits));
    return {nodes, static_cast<uint32_t>(append_array(image, values)), stride, depth};
  }

  template <class Real>
  TreeGroup add_linked(std::span<const uint32_t> members, Buffer& image) const {
    uint32_t stride = 1;
    for (const uint32_t tree : members)
      stride = std::max<size_t>(stride, trees_[tree].nodes.size());
    std::vector<Linked::Node> links(kTreesAtOnce * stride);
    std::vector<Real> values(kTreesAtOnce * stride, -0.0);
    for (size_t t = 0; t < members.size(); ++t) {
      const Tree& tree = trees_[members[t]];
      for (size_t at = 0; at < tree.nodes.size(); ++at) {
        const Node& node = tree.nodes[at];
        const auto left = static_cast<uint16_t>(node.is_leaf() ? at : node.left);
        if (node.is_leaf()) {
          links[t * stride + at] = {0, left, left};
          values[t * stride + at] = value_of<Real>(tree, node);
        } else {
          links[t * stride + at] = {ranks_.split(node), left, static_cast<uint16_t>(left + 1)};
        }
      }
    }
    const auto nodes = static_cast<uint32_t>(append_array(image, links));
    return {nodes, static_cast<uint32_t>(append_array(image, values)), stride, 0};
  }

  Gpu& gpu_;
  const Schema& schema_;
  std::vector<TreeEntry> entries_;
  size_t chunk_rows_;
  bool perfect_;
  std::vector<Tree> trees_;  // until it is finished

  RankColumns<Key> ranks_;
  Memory image_;
  size_t groups_ = 0;  // these four are offsets in the image
  size_t runs_ = 0;
  size_t columns_ = 0;
  size_t thresholds_ = 0;
  uint32_t run_count_ = 0;
};

}  // namespace

std::optional<Footprint> shallow_footprint(const Placement& placement, std::string_view wanted) {
  if (placement.yield != Yield::kSums) return std::nullopt;
  uint32_t depth = 0;
  uint32_t most_splits = 0;
  size_t splits = 0;
  double levels = 0;
  Footprint footprint;
  for (const TreeEntry& tree : placement.trees) {
    if (tree.leaf_kind != LeafKind::kScalar || tree.set_codes > 0) return std::nullopt;
    depth = std::max(depth, tree.depth);
    most_splits = std::max(most_splits, tree.splits);
    splits += tree.splits;
    levels += 1 + tree.depth;  // a warp goes on until its deepest row is done
    footprint.host_bytes += 2 * sizeof(Tree) + sizeof(tree) + Tree::memory_size(tree.splits, 0, 0);
  }
  const size_t trees = placement.trees.size();
  const bool can_pad = depth <= kMaxPerfectDepth;
  const bool pads_well = can_pad && (depth <= 8 || (trees << depth) <= 4 * splits);
  const bool perfect = wanted.empty() ? pads_well : wanted == kPerfectKernel;
  const size_t columns = RankColumns<int64_t>::most_columns(placement.schema.slots.size(), splits);
  if ((perfect ? !can_pad : most_splits > kMaxLinkedSplits) || columns > kMaxColumnsOfRanks) {
    return std::nullopt;
  }
  const size_t words = RankColumns<int64_t>::words_for(columns);
  const size_t groups = trees / kTreesAtOnce + std::min(trees, placement.schema.sum_count());
  const size_t tree_bytes = perfect ? size_t{12} << depth : size_t{16} * (2 * most_splits + 1);
  footprint.kernel = perfect ? kPerfectKernel : kLinkedKernel;
  footprint.device_bytes = groups * (kTreesAtOnce * tree_bytes + 64) +
                           4 * words * sizeof(RankColumn) + splits * sizeof(int64_t) + kAlignment;
  if (footprint.device_bytes > UINT32_MAX) return std::nullopt;
  footprint.scratch_bytes = ranks_size(placement.chunk_rows, words);
  footprint.host_bytes +=
      2 * footprint.device_bytes + 256 * columns + splits * RankColumns<int64_t>::kBytesPerSplit;
  footprint.multiprocessor_seconds = levels * (perfect ? kPerfectStep : kLinkedStep);
  return footprint;
}

std::unique_ptr<Trees> make_shallow(Gpu& gpu, const Placement& placement, std::string_view kernel) {
  return with_key(placement.schema, [&]<class Key>(Key) -> std::unique_ptr<Trees> {
    return std::make_unique<ShallowTrees<Key>>(gpu, placement, kernel == kPerfectKernel);
  });
}

}  // namespace deepwood::gpu

#include <algorithm>
#include <cstring>

#include "accel/cuda/trees.h"
#include "io/base/aligned_buffer.h"

namespace deepwood::gpu {
namespace {

constexpr size_t kMaxPieceTrees = 64;
constexpr size_t kMaxPieceBytes = size_t{64} << 20;
// With more keys than this in shared memory, too few blocks would be left to hide the cache misses.
constexpr size_t kMaxSharedKeyBytes = size_t{24} << 10;
// One multiprocessor's time for a row's step, estimated for trees in the first and second caches.
constexpr double kCachedStep = 0.3e-9;
constexpr double kScatteredStep = 1e-9;

size_t most_bytes(const Placement& placement, const TreeEntry& tree) {
  const size_t split =
      with_key(placement.schema, []<class Key>(Key) { return sizeof(Split<Key>); });
  const size_t leaves = placement.yield == Yield::kSums
                            ? (tree.splits + size_t{2}) * sizeof(double) + tree.terms * sizeof(Term)
                            : 0;
  const size_t set_words =
      size_t{2} * tree.set_codes + size_t{7} * std::min(tree.splits, tree.set_codes);
  return tree.splits * split + set_words * sizeof(uint32_t) + leaves + 4 * 16;
}

// Consecutive trees that are walked, added and, if they must be, streamed together.
struct PiecePlan {
  uint32_t first = 0;
  uint32_t count = 0;
  size_t bytes = kAlignment;  // at most
  bool streamed = false;
};

struct DeepPlan {
  DeepPlan(const Placement& placement, size_t room) {
    const size_t share = room / (4 * placement.lanes);
    const size_t each_tree = placement.chunk_rows * (has_narrow_terminals(placement.trees) ? 2 : 4);
    const size_t most_trees = std::clamp<size_t>(share / each_tree, 1, kMaxPieceTrees);
    size_t held_trees = placement.yield == Yield::kSums ? 1 : placement.trees.size();
    for (uint32_t t = 0; t < placement.trees.size(); ++t) {
      const size_t bytes = most_bytes(placement, placement.trees[t]);
      if (pieces.empty() || pieces.back().count == most_trees ||
          pieces.back().bytes + bytes > std::min(share, kMaxPieceBytes)) {
        pieces.push_back({.first = t});
      }
      pieces.back().bytes += bytes;
      held_trees = std::max<size_t>(held_trees, ++pieces.back().count);
      largest_piece = std::max(largest_piece, pieces.back().bytes);
    }
    terminal_bytes = align_up(held_trees * each_tree, kAlignment);
    resident_bytes = placement.trees.size() * sizeof(DeepTree) + kAlignment;
    for (const PiecePlan& piece : pieces) resident_bytes += piece.bytes;

    const auto fits = [&] { return resident_bytes + placement.lanes * scratch_bytes() <= room; };
    for (size_t p = pieces.size(); placement.yield == Yield::kSums && !fits() && p-- > 0;) {
      pieces[p].streamed = true;
      resident_bytes -= pieces[p].bytes;
      streamed_bytes += pieces[p].bytes;
      window_bytes = std::max(window_bytes, pieces[p].bytes);
    }
  }

  // The terminals, and then the window that streamed pieces pass through.
  size_t scratch_bytes() const { return terminal_bytes + window_bytes; }

  std::vector<PiecePlan> pieces;
  size_t largest_piece = 0;
  size_t terminal_bytes = 0;
  size_t window_bytes = 0;
  size_t resident_bytes = 0;
  size_t streamed_bytes = 0;
};

template <class Key>
class DeepTrees final : public Trees {
 public:
  DeepTrees(Gpu& gpu, const Placement& placement, size_t room)
      : gpu_(gpu),
        schema_(placement.schema),
        destinations_(schema_),
        adds_(placement.yield == Yield::kSums),
        narrow_(has_narrow_terminals(placement.trees)),
        plan_(placement, room) {
    image_.reserve(plan_.largest_piece);
    trees_.reserve(placement.trees.size());
  }

  void add(const Tree& tree) override {
    DeepTree& entry = trees_.emplace_back();
    add_splits(tree, entry);
    if (adds_) add_leaves(tree, entry);
    const PiecePlan& piece = plan_.pieces[pieces_.size()];
    require_as_placed(image_.size() <= piece.bytes);
    if (trees_.size() < piece.first + piece.count) return;
    image_.resize(std::max<size_t>(image_.size(), 1));
    Memory memory =
        piece.streamed ? gpu_.allocate(Place::kPinned, image_.size()) : gpu_.upload(image_);
    if (piece.streamed) std::memcpy(memory.get(), image_.data(), image_.size());
    pieces_.push_back({std::move(memory), image_.size()});
    image_.clear();
  }

  void finish() override {
    directory_ = gpu_.upload(trees_);
    image_ = Buffer();
  }

  size_t scratch_bytes() const override { return plan_.scratch_bytes(); }

  void enqueue(Stream& stream, const DeviceBatch& batch) const override {
    const auto* keys = array_at<Key>(batch.keys, 0);
    const uint32_t slots = row_keys(schema_);
    for (size_t p = 0; p < pieces_.size(); ++p) {
      const PiecePlan& plan = plan_.pieces[p];
      DeepPiece piece{pieces_[p].memory.get(), as<DeepTree>(directory_) + plan.first, plan.count};
      if (plan.streamed) {
        std::byte* window = batch.scratch + plan_.terminal_bytes;
        stream.copy({window, piece.image, pieces_[p].bytes});
        piece.image = window;
      }
      const size_t earlier = adds_ ? 0 : plan.first * batch.rows * (narrow_ ? 2 : 4);
      const Terminals found{batch.scratch + earlier, batch.rows, narrow_};
      const FindLeaves<Key, true> shared{piece, keys, slots, found};
      if (shared.shared_bytes() <= std::min(kMaxSharedKeyBytes, gpu_.facts().shared_memory)) {
        stream.launch(shared);
      } else {
        stream.launch(FindLeaves<Key, false>{piece, keys, slots, found});
      }
      if (!adds_) continue;
      const auto raw_count = static_cast<uint32_t>(schema_.raw_columns.size());
      stream.launch(AddLeaves{piece, found, batch.raw, raw_count, batch.sums});
    }
  }

 private:
  void add_splits(const Tree& tree, DeepTree& entry) {
    // A split is numbered by its pair of children, which keeps the tree's depth-first order.
    const auto link = [&](uint32_t to) {
      const Node& node = tree.nodes[to];
      return node.is_leaf() ? kLeafBit | node.leaf() : node.left / 2;
    };
    std::vector<Split<Key>> splits(tree.leaf_count() - 1);
    std::vector<uint32_t> sets;
    for (const Node& node : tree.nodes) {
      if (node.is_leaf()) continue;
      splits[node.left / 2] = {static_cast<Key>(node.is_set() ? std::ssize(sets) : node.threshold),
                               node.test, link(node.left), link(node.left + 1)};
      if (node.is_set()) append_set(tree.set(node), sets);
    }
    entry.root = link(0);
    entry.splits = append_array(image_, splits);
    entry.sets = append_array(image_, sets);
  }

  void add_leaves(const Tree& tree, DeepTree& entry) {
    entry.to = destinations_.of(tree.role);
    entry.weight = tree.role.weight;
    const auto weigh = [&](double& value) {
      value = weighted(value, entry.weight, entry.to.precision);
    };
    if (entry.to.leaf_kind == LeafKind::kScalar) {
      std::vector<double> values = tree.values;
      std::ranges::for_each(values, weigh);
      entry.leaves = append_array(image_, values);
      return;
    }
    std::vector<uint32_t> bounds = {0};
    bounds.insert(bounds.end(), tree.term_ends.begin(), tree.term_ends.end());
    entry.leaves = append_array(image_, bounds);
    std::vector<Term> terms = tree.terms;
    if (entry.to.leaf_kind == LeafKind::kVector) std::ranges::for_each(terms, weigh, &Term::value);
    entry.terms = append_array(image_, terms);
  }

  struct Piece {
    Memory memory;  // on the device; or pinned, if it is streamed
    size_t bytes;
  };

  Gpu& gpu_;
  const Schema& schema_;
  Destinations destinations_;
  bool adds_;
  bool narrow_;
  DeepPlan plan_;
  Buffer image_;  // of the piece that is being added
  std::vector<DeepTree> trees_;
  std::vector<Piece> pieces_;
  Memory directory_;
};

}  // namespace

bool has_narrow_terminals(std::span<const TreeEntry> trees) {
  return std::ranges::all_of(trees,
                             [](const TreeEntry& tree) { return tree.splits <= UINT16_MAX; });
}

Footprint deep_footprint(const Placement& placement, size_t room) {
  const DeepPlan plan(placement, room);
  Footprint footprint{.kernel = kDeepKernel,
                      .device_bytes = plan.resident_bytes,
                      .scratch_bytes = plan.scratch_bytes(),
                      .host_bytes = plan.streamed_bytes + 2 * plan.largest_piece +
                                    placement.trees.size() * 2 * sizeof(DeepTree),
                      .streamed_bytes = plan.streamed_bytes};
  for (const TreeEntry& tree : placement.trees) {
    footprint.multiprocessor_seconds +=
        (2 + tree.mean_depth) * (tree.splits < 1024 ? kCachedStep : kScatteredStep);
  }
  return footprint;
}

std::unique_ptr<Trees> make_deep(Gpu& gpu, const Placement& placement, size_t room) {
  return with_key(placement.schema, [&]<class Key>(Key) -> std::unique_ptr<Trees> {
    return std::make_unique<DeepTrees<Key>>(gpu, placement, room);
  });
}

}  // namespace deepwood::gpu

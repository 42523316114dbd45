#include "accel/cpu/fans.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "accel/cpu/isa.h"
#include "accel/cpu/walk_builder.h"
#include "io/base/aligned_buffer.h"

namespace deepwood {
namespace {

constexpr size_t kMostExits = 16;
constexpr size_t kMarginWords = 16;  // loads reach this far to each side of a fan's place

struct FanShape {
  size_t splits = 0;
  size_t largest = 0;               // tree, in splits
  size_t words = 2 * kMarginWords;  // at most
  size_t root_words = 0;            // the roots lie together, since every row visits them all
  double cycles_per_row = 0;
};

FanShape fan_shape(const Isa& isa, const Schema& schema, std::span<const TreeEntry> trees) {
  FanShape shape;
  const size_t exits = isa.register_bytes / 4;
  shape.root_words = trees.size() * 2 * exits;
  shape.words += shape.root_words;
  const double levels = 0.85 * std::log2(exits);
  const size_t tables = schema.slots.size() / exits;
  const double step = 8 + static_cast<double>(tables);
  shape.cycles_per_row = WalkBuilder::cycles_per_row(trees);
  for (const TreeEntry& tree : trees) {
    shape.splits += tree.splits;
    shape.largest = std::max<size_t>(shape.largest, tree.splits);
    // Only a full fan has fans below it, so about half of the splits at most begin one.
    shape.words += 4 * size_t{tree.splits} + 2 * (tree.splits / 2 + tree.splits / exits + 3);
    shape.cycles_per_row += step * (0.5 + tree.mean_depth / levels);
  }
  if (schema.keys == Precision::kFloat64) {
    const size_t searches = schema.slots.size() + shape.splits / 8192;
    shape.cycles_per_row += 15 * static_cast<double>(searches);
  }
  return shape;
}

class FanKernel final : public Kernel {
 public:
  FanKernel(const Isa& isa, const Schema& schema, const FanShape& shape)
      : ranked_(schema.keys == Precision::kFloat64),
        routine_(ranked_ ? isa.wide.fans : isa.narrow.fans),
        most_splits_(isa.register_bytes / 4 - 1),
        cycles_per_row_(shape.cycles_per_row),
        builder_(schema, program_),
        buffer_(shape.words * 4),
        used_(kMarginWords + shape.root_words) {
    program_.nodes = buffer_.data();
    program_.slots = schema.slots.size();
    if (ranked_) catalog_.reserve(shape.splits);
  }

  void add(const Tree& tree) override {
    weigh(tree);
    gather(tree, 0);
    const size_t exits = most_splits_ + 1;
    const uint32_t root = kMarginWords + (2 * program_.roots.size() + 1) * exits;
    builder_.begin_tree(tree, root);
    write(tree, 0, root);
    while (!pending_.empty()) {
      const auto [top, at] = pending_.back();
      pending_.pop_back();
      write(tree, top, at);
    }
  }

  bool finish() override {
    needs_ = builder_.finish(buffer_.size(), cycles_per_row_);
    visits_ = std::vector<float>();
    inside_ = std::vector<uint8_t>();
    if (ranked_) rank_thresholds();
    return true;
  }

  void accumulate(const KeyBlock& keys, size_t rows, const Sums& sums,
                  std::byte* scratch) const override {
    routine_(program_, keys, rows, sums, scratch);
  }

 private:
  uint32_t* words() { return reinterpret_cast<uint32_t*>(buffer_.data()); }

  // Leaves count alike where the model has no cover.
  void weigh(const Tree& tree) {
    visits_.resize(tree.nodes.size());
    inside_.assign(tree.nodes.size(), 0);
    for (size_t i = tree.nodes.size(); i-- > 0;) {
      const Node& node = tree.nodes[i];
      if (node.is_leaf()) {
        visits_[i] =
            1e-6F + (tree.covers.empty() ? 0 : static_cast<float>(tree.covers[node.leaf()]));
      } else {
        visits_[i] = visits_[node.left] + visits_[node.left + 1];
      }
    }
  }

  // Marks the likeliest splits below `top` as inside its fan, and returns the fan's size in splits.
  size_t gather(const Tree& tree, uint32_t top) {
    std::array<uint32_t, kMostExits + 1> open = {top};
    size_t count = tree.nodes[top].is_leaf() ? 0 : 1;
    size_t splits = 0;
    for (; count > 0 && splits < most_splits_; ++splits) {
      uint32_t& best =
          *std::max_element(open.data(), open.data() + count,
                            [&](uint32_t a, uint32_t b) { return visits_[a] < visits_[b]; });
      const uint32_t left = tree.nodes[best].left;
      inside_[best] = best == top ? 0 : 1;
      best = open[--count];
      for (const uint32_t child : {left, left + 1}) {
        open[count] = child;
        count += tree.nodes[child].is_leaf() ? 0 : 1;
      }
    }
    return splits;
  }

  uint32_t place(size_t splits) {
    used_ += 2 * (splits + 1);
    return used_ - (splits + 1);
  }

  // Writes a gathered fan, and places its children.
  void write(const Tree& tree, uint32_t top, uint32_t at) {
    const auto children = static_cast<uint32_t>(used_);
    uint32_t* exits = words() + at;
    exits[-1] = children;
    const size_t siblings = pending_.size();
    uint32_t count = 0;
    const auto visit = [&](const auto& again, uint32_t node, bool inside) -> void {
      const Node& split = tree.nodes[node];
      if (split.is_leaf()) {
        exits[count++] = kFanLeaf | (used_ - children) << kFanChildShift;
        builder_.put_leaf(tree, split.leaf(), words() + used_);
        used_ += 2;
      } else if (!inside) {
        pending_.emplace_back(node, place(gather(tree, node)));
        exits[count++] = (pending_.back().second - children) << kFanChildShift;
      } else {
        const uint32_t first = count;
        again(again, split.left, inside_[split.left] != 0);
        const uint32_t lane = count - 1;
        for (uint32_t e = first; e <= lane; ++e) exits[e] |= 1U << (kFanRulingShift + lane);
        exits[lane] |= split.slot() | (split.missing_left() ? kFanMissingLeft : 0);
        words()[at - 2 - lane] = static_cast<uint32_t>(split.threshold);
        if (ranked_) catalog_.add(split, at - 2 - lane);
        again(again, split.left + 1, inside_[split.left + 1] != 0);
      }
    };
    visit(visit, top, true);
    std::reverse(pending_.begin() + static_cast<ptrdiff_t>(siblings), pending_.end());
  }

  // A key's rank in its slot is the sum of its ranks on the slot's rulers.
  void rank_thresholds() {
    std::vector<std::pair<uint32_t, uint32_t>> placed;  // word, and ruler
    program_.rulers = catalog_.finish<int64_t>([&](uint32_t at, size_t ruler, size_t mark, bool) {
      words()[at] = mark;
      placed.emplace_back(at, ruler);
    });
    std::vector<uint32_t> below(program_.rulers.size());
    for (size_t r = 0; r < below.size(); ++r) {
      const SlotRuler<int64_t>& ruler = program_.rulers[r];
      needs_.memory += ruler.ruler.memory_size();
      if (r + 1 < below.size() && program_.rulers[r + 1].slot == ruler.slot) {
        below[r + 1] = below[r] + ruler.ruler.count;
      }
    }
    for (const auto& [at, ruler] : placed) words()[at] += below[ruler];
    needs_.scratch += (kFanRankedRows * program_.slots + kFanSlots) * sizeof(int32_t);
  }

  bool ranked_;
  Routine<FanProgram> routine_;
  size_t most_splits_;
  double cycles_per_row_;
  FanProgram program_;
  WalkBuilder builder_;
  AlignedBuffer buffer_;
  size_t used_;
  ThresholdCatalog catalog_;
  // Of the tree being added.
  std::vector<float> visits_;
  std::vector<uint8_t> inside_;                         // whether a split is in its parent's fan
  std::vector<std::pair<uint32_t, uint32_t>> pending_;  // fans to write: top node, and place
};

}  // namespace

std::optional<Forecast> forecast_fans(const Isa& isa, const Schema& schema,
                                      std::span<const TreeEntry> trees) {
  if (isa.fan_slots == 0 || schema.slots.size() > isa.fan_slots) return std::nullopt;
  size_t terms = 0;
  for (const TreeEntry& tree : trees) {
    if (tree.set_codes > 0) return std::nullopt;
    terms += padded_terms(tree);
  }
  const FanShape shape = fan_shape(isa, schema, trees);
  if (std::max(shape.words, terms) > UINT32_MAX) return std::nullopt;
  const bool ranked = schema.keys == Precision::kFloat64;
  constexpr size_t kRankingBytesPerSplit = ThresholdCatalog::kBytesPerSplit + 48;
  return Forecast{
      shape.words * 4 + WalkBuilder::memory_size(trees) + shape.largest * 32 +
          (ranked ? shape.splits * kRankingBytesPerSplit + schema.slots.size() * 256 : 0),
      static_cast<double>(shape.splits) * (ranked ? 150e-9 : 70e-9) +
          static_cast<double>(terms) * 15e-9,
      {shape.cycles_per_row * kCycle, 1}};
}

std::unique_ptr<Kernel> make_fans(const Isa& isa, const Schema& schema,
                                  std::span<const TreeEntry> trees) {
  return std::make_unique<FanKernel>(isa, schema, fan_shape(isa, schema, trees));
}

}  // namespace deepwood

#include "layout/write/survey.h"

#include <algorithm>
#include <limits>
#include <random>

#include "layout/write/outline.h"

namespace deepwood {
namespace {

constexpr size_t kBytesPerNode = 72;  // in its sketch, and in a simulation
constexpr size_t kMostSketches = 4096;

// One made-up row. Each tree that it goes through narrows the ranges of its keys.
class RowMaker {
 public:
  explicit RowMaker(size_t slots) : ranges_(slots) {}

  void pass_through(const Sketch& sketch) {
    for (uint32_t at = 0; !sketch.shape.nodes[at].is_leaf();) {
      const Node& node = sketch.shape.nodes[at];
      const double share = static_cast<double>(random_() >> 11) * 0x1p-53;
      const bool wants_right = share * sketch.masses[at].visits >= sketch.masses[node.left].visits;
      Range& range = ranges_[node.slot()];
      const bool right = node.is_set() ? choose(range, sketch.shape.set(node), wants_right)
                                       : narrow(range, node.threshold, wants_right);
      at = node.left + (right ? 1 : 0);
    }
  }

  KeyedRow take() {
    KeyedRow row;
    row.keys.reserve(ranges_.size());
    for (Range& range : ranges_) {
      row.keys.push_back(range.high != kNoHigh ? range.high : range.low != kNoLow ? range.low : 0);
      range = {};
    }
    return row;
  }

  size_t pick(size_t count) { return random_() % count; }

 private:
  static constexpr int64_t kNoLow = std::numeric_limits<int64_t>::min();
  static constexpr int64_t kNoHigh = std::numeric_limits<int64_t>::max();
  struct Range {
    int64_t low = kNoLow;
    int64_t high = kNoHigh;
  };

  static bool narrow(Range& range, int64_t threshold, bool wants_right) {
    if (threshold < range.low || threshold >= range.high) return threshold < range.low;
    (wants_right ? range.low : range.high) = threshold + (wants_right ? 1 : 0);
    return wants_right;
  }

  // The first set that a row meets settles its category.
  bool choose(Range& range, std::span<const uint32_t> set, bool wants_right) {
    if (set.empty()) return false;
    if (range.low != range.high) {
      int64_t code = wants_right ? set[pick(set.size())] : pick(size_t{set.back()} + 2);
      while (!wants_right && std::ranges::binary_search(set, code)) ++code;
      range = {code, code};
    }
    return std::ranges::binary_search(set, range.low);
  }

  std::vector<Range> ranges_;
  std::mt19937_64 random_{1};
};

}  // namespace

Survey::Survey(Budget& budget)
    : budget_(budget),
      most_nodes_(std::clamp<size_t>(budget.limit() / 8 / kBytesPerNode, 256, size_t{1} << 19)),
      reclaimer_(budget.add_reclaimer(0, [this](size_t) { give_up(); })) {}

void Survey::give_up() {
  most_nodes_ = 0;
  sketches_ = std::vector<Sketch>();
  memory_ = {};
}

bool Survey::close() {
  reclaimer_.reset();
  return most_nodes_ > 0;
}

double Survey::coverage() const {
  return bytes_ == 0 ? 1 : static_cast<double>(sketched_bytes_) / static_cast<double>(bytes_);
}

Sketch Survey::coarsen(const Tree& tree, std::span<const Sketch::Mass> masses) {
  Outline outline = outline_of(
      tree, [&](uint32_t node) { return cell_bytes(masses[node]) <= static_cast<float>(grain_); });
  Sketch sketch{std::move(outline.shape), {}};
  sketch.masses.reserve(outline.origins.size());
  for (const uint32_t origin : outline.origins) sketch.masses.push_back(masses[origin]);
  nodes_ += sketch.masses.size() + sketch.shape.sets.size() / 8;
  return sketch;
}

void Survey::add(const Tree& tree, std::span<const double> visits, uint64_t bytes) {
  ++trees_;
  bytes_ += bytes;
  if (sketches_.size() == std::min(kMostSketches, most_nodes_ / 16)) return;
  sketched_bytes_ += bytes;

  // The writer's share for each leaf, which it has not used yet, covers these.
  std::vector<Sketch::Mass> masses(tree.nodes.size());
  const float per_leaf =
      (static_cast<float>(bytes) - cell_bytes({})) / static_cast<float>(visits.size());
  for (size_t i = masses.size(); i-- > 0;) {
    const Node& node = tree.nodes[i];
    const Sketch::Mass* below = &masses[node.left];
    masses[i] = node.is_leaf() ? Sketch::Mass{per_leaf, static_cast<float>(visits[node.leaf()])}
                               : Sketch::Mass{below[0].bytes + below[1].bytes,
                                              below[0].visits + below[1].visits};
  }
  sketches_.push_back(coarsen(tree, masses));
  while (nodes_ > most_nodes_) {
    grain_ *= 2;
    nodes_ = 0;
    for (Sketch& sketch : sketches_) sketch = coarsen(sketch.shape, sketch.masses);
  }
  memory_ = {};
  std::optional<Reservation> memory =
      budget_.try_reserve(nodes_ * kBytesPerNode + sketches_.size() * 2 * sizeof(Sketch));
  if (!memory) return give_up();
  memory_ = std::move(*memory);
}

std::vector<KeyedRow> Survey::make_rows(size_t count, size_t slots) const {
  constexpr size_t kTreesPerRow = 24;
  std::vector<KeyedRow> rows;
  RowMaker maker(slots);
  while (rows.size() < count) {
    for (size_t i = 0; i < std::min(kTreesPerRow, 2 * sketches_.size()); ++i) {
      maker.pass_through(sketches_[maker.pick(sketches_.size())]);
    }
    rows.push_back(maker.take());
  }
  return rows;
}

}  // namespace deepwood

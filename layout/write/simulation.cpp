#include "layout/write/simulation.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "io/base/aligned_buffer.h"
#include "io/file_source.h"
#include "layout/write/cutter.h"

namespace deepwood {
namespace {

constexpr uint32_t kInCanopy = UINT32_MAX;
constexpr double kExitBytes = 16;  // with a share of its cell's header
constexpr double kSplitBytes = 5;
constexpr uint64_t kLargestRead = 256 << 10;
// Seconds to find, check, keep and walk a cell: for each, and for each of its bytes.
constexpr double kPerCell = 0.45e-6;
constexpr double kPerCellByte = 0.3e-9;

std::vector<uint32_t> count_to(size_t end) {
  std::vector<uint32_t> numbers(end);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

template <class NumberOf>
std::vector<uint32_t> order_by(size_t count, const NumberOf& number_of) {
  std::vector<std::pair<uint64_t, uint32_t>> numbered(count);
  for (uint32_t i = 0; i < count; ++i) numbered[i] = {number_of(i), i};
  std::sort(numbered.begin(), numbered.end());
  std::vector<uint32_t> order(count);
  std::ranges::transform(numbered, order.begin(), [](const auto& pair) { return pair.second; });
  return order;
}

}  // namespace

uint64_t Curve::number(const Spot& spot) const {
  Spot moved = {};
  for (size_t a = 0; a < stretches.size(); ++a) {
    moved[a] = static_cast<uint16_t>(spot[stretches[a].axis] * stretches[a].scale);
  }
  return curve_number(moved, stretches.size());
}

Simulation::Simulation(const Survey& survey, const Space& space, const Crowd& crowd,
                       const Crowd& trials)
    : survey_(survey), spots_(trials.spots), reached_(spots_.size() * survey.sketches().size()) {
  centres_.reserve(survey.nodes());
  sizes_.reserve(survey.nodes());
  size_t tree = 0;
  for (const Sketch& sketch : survey.sketches()) {
    const std::vector<uint32_t> leaves = leaf_nodes(sketch.shape);
    for (size_t r = 0; r < spots_.size(); ++r) {
      reached_[r * survey.sketches().size() + tree] =
          sizes_.size() + leaves[find_leaf(sketch.shape, trials.rows[r])];
    }
    ++tree;
    std::ranges::copy(centres_of(sketch.shape, space, boxes_of(sketch.shape, space), crowd),
                      std::back_inserter(centres_));
    is_top_.push_back(true);
    std::ranges::transform(sketch.masses, std::back_inserter(sizes_), cell_bytes);
    is_top_.resize(sizes_.size());
  }
}

std::span<const uint32_t> Simulation::reached_by(size_t row) const {
  return std::span(reached_).subspan(row * survey_.sketches().size(), survey_.sketches().size());
}

Simulation::Cutting Simulation::cut(size_t size, size_t grain) const {
  const auto limit = static_cast<float>(std::max(size, grain));
  Cutting cutting;
  cutting.size = size;
  cutting.shrink = limit / static_cast<double>(size);
  cutting.cell_of.resize(sizes_.size(), kInCanopy);
  size_t first = 0;
  for (const Sketch& sketch : survey_.sketches()) {
    std::vector<bool> is_above(sketch.masses.size());
    is_above[0] = true;
    for (size_t i = 0; i < is_above.size(); ++i) {
      const Node& node = sketch.shape.nodes[i];
      const float bytes = sizes_[first + i];
      uint32_t& cell = cutting.cell_of[first + i];
      if (is_above[i] && !node.is_leaf() && bytes > limit) {
        is_above[node.left] = is_above[node.left + 1] = true;
        cutting.canopy_bytes += kSplitBytes;
      } else if (is_above[i] && i > 0 && bytes <= kTinyCell * cutting.shrink) {
        cutting.canopy_bytes += sketch.masses[i].bytes / cutting.shrink;
      } else if (is_above[i]) {
        cell = cutting.roots.size();
        cutting.roots.push_back(first + i);
        if (i > 0) cutting.canopy_bytes += kExitBytes;
      }
      if (!node.is_leaf()) std::fill_n(&cutting.cell_of[first + node.left], 2, cell);
    }
    first += is_above.size();
  }
  const double scale = cutting.shrink / survey_.coverage();
  cutting.canopy_bytes *= scale;
  cutting.count = static_cast<double>(cutting.roots.size()) * scale;
  return cutting;
}

std::array<double, kMaxCurveAxes> Simulation::spreads(const Cutting& cutting) const {
  std::array<double, kMaxCurveAxes> spreads = {};
  for (size_t row = 0; row < spots_.size(); ++row) {
    for (const uint32_t node : reached_by(row)) {
      if (cutting.cell_of[node] == kInCanopy) continue;
      const Spot& centre = centres_[cutting.roots[cutting.cell_of[node]]];
      for (size_t a = 0; a < kMaxCurveAxes; ++a) {
        spreads[a] += std::abs(centre[a] - spots_[row][a]) / static_cast<double>(reached_.size());
      }
    }
  }
  return spreads;
}

RowCost Simulation::blockset(const Cutting& cutting, Workload workload) const {
  std::vector<Extent> extents;
  uint64_t end = 0;
  for (const uint32_t root : cutting.roots) {
    const auto size = static_cast<uint64_t>(sizes_[root] / cutting.shrink);
    // Blocks are filled well, so a cell that would straddle two moves nothing else.
    const uint64_t begin = std::max(end, align_down(end + size, cutting.size));
    extents.push_back({begin, begin + size});
    end += size;
  }
  const size_t run = workload == Workload::kBatch ? spots_.size() : 1;
  return cost(cutting, extents, count_to(spots_.size()), run);
}

RowCost Simulation::trex(const Cutting& cutting, const Curve& curve, Workload workload) const {
  std::vector<Extent> extents(cutting.roots.size());
  uint64_t end = 0;
  for (const uint32_t cell : order_by(extents.size(), [&](uint32_t cell) {
         const uint32_t root = cutting.roots[cell];
         return is_top_[root] ? UINT64_MAX : curve.number(centres_[root]);
       })) {
    const uint64_t begin = end;
    end += static_cast<uint64_t>(sizes_[cutting.roots[cell]] / cutting.shrink);
    extents[cell] = {begin, end};
  }
  // A run holds a leaf for each row and tree, in half of a budget of a tenth of the file.
  const size_t run =
      workload == Workload::kBatch ? 1 + survey_.bytes() / 20 / (16 * survey_.trees() + 1) : 1;
  return cost(cutting, extents,
              order_by(spots_.size(), [&](uint32_t row) { return curve.number(spots_[row]); }),
              run);
}

// With a few features, cells lie alike at every scale. With many they scatter as they get finer, so
// the trend over the last two halvings is carried on.
RowCost Simulation::real_trex(size_t size, const Curve& curve, Workload workload) const {
  const Cutting finest = cut(size);
  RowCost cost = trex(finest, curve, workload);
  if (finest.shrink == 1) return cost;
  const double before = trex(cut(size, 4 * survey_.grain()), curve, workload).reads;
  const double growth = std::pow(cost.reads / std::max(before, 1e-9), std::log2(finest.shrink) / 2);
  const double more =
      std::max(0.0, std::min<double>(cost.reads * growth, survey_.trees()) - cost.reads);
  cost.reads += more;
  cost.bytes += more * kReadAlignment;
  cost.seconds += more * (kFlashCost.per_read + kReadAlignment / kFlashCost.bandwidth);
  return cost;
}

RowCost Simulation::cost(const Cutting& cutting, std::span<const Extent> extents,
                         std::span<const uint32_t> rows, size_t run) const {
  const auto gap = static_cast<uint64_t>(kFlashCost.per_read * kFlashCost.bandwidth);
  RowCost cost;
  double rounds = 0;
  std::vector<Extent> wanted;
  for (size_t first = 0; first < rows.size(); first += run, ++rounds) {
    wanted.clear();
    for (const uint32_t row : rows.subspan(first, std::min(run, rows.size() - first))) {
      for (const uint32_t node : reached_by(row)) {
        if (cutting.cell_of[node] != kInCanopy) wanted.push_back(extents[cutting.cell_of[node]]);
      }
    }
    std::sort(wanted.begin(), wanted.end());
    wanted.erase(std::unique(wanted.begin(), wanted.end()), wanted.end());
    Extent read = {};
    for (const Extent& cell : wanted) {
      cost.seconds += kPerCell + kPerCellByte * static_cast<double>(cell.end - cell.begin);
      const uint64_t begin = align_down(cell.begin, kReadAlignment);
      const uint64_t end = std::max(read.end, align_up(cell.end, kReadAlignment));
      if (read.end == 0 || begin > read.end + gap || end - read.begin > kLargestRead) {
        ++cost.reads;
        read = {begin, begin};
      }
      cost.bytes += static_cast<double>(end - std::exchange(read.end, end));
    }
  }
  cost.seconds += cost.reads * kFlashCost.per_read + cost.bytes / kFlashCost.bandwidth;
  const double count = std::max<double>(rows.size(), 1);
  for (double* figure : {&cost.reads, &cost.bytes, &cost.seconds}) {
    *figure /= count * survey_.coverage();
  }
  cost.seconds += rounds * kFlashCost.latency / count;
  return cost;
}

}  // namespace deepwood

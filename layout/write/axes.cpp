#include "layout/write/axes.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "layout/write/outline.h"

namespace deepwood {
namespace {

// Thresholds or codes, ascending, each with the visits of the splits that use it.
using Uses = std::vector<std::pair<int64_t, float>>;

template <class Visit>
void for_each_split(const Survey& survey, const Visit& visit) {
  for (const Sketch& sketch : survey.sketches()) {
    for (size_t i = 0; i < sketch.masses.size(); ++i) {
      const Node& node = sketch.shape.nodes[i];
      if (!node.is_leaf()) visit(sketch.shape, node, sketch.masses[i].visits + 1e-6F);
    }
  }
}

Space most_tested(const Survey& survey) {
  constexpr double kLeastShare = 0.004;
  std::map<std::pair<uint32_t, bool>, double> tests;  // by slot, and whether they are of sets
  double total = 0;
  for_each_split(survey, [&](const Tree&, const Node& node, float visits) {
    tests[{node.slot(), node.is_set()}] += visits;
    total += visits;
  });
  std::multimap<double, std::pair<uint32_t, bool>, std::greater<>> ranked;
  for (const auto& [slot, visits] : tests) ranked.emplace(visits, slot);
  Space space;
  for (const auto& [visits, slot] : ranked) {
    if (space.axes.size() == kMaxAxes || (visits < kLeastShare * total && space.axes.size() > 1)) {
      break;
    }
    space.axes.push_back({slot.first, slot.second, {}, {}});
  }
  return space;
}

std::vector<Uses> uses_by_axis(const Survey& survey, const Space& space) {
  std::vector<Uses> all(space.axes.size());
  for_each_split(survey, [&](const Tree& shape, const Node& node, float visits) {
    const std::optional<size_t> axis = axis_of(space, node);
    if (!axis || space.axes[*axis].categorical != node.is_set()) return;
    if (!node.is_set()) return all[*axis].push_back({node.threshold, visits});
    for (const uint32_t code : shape.set(node)) all[*axis].emplace_back(code, visits);
  });
  for (Uses& uses : all) {
    std::ranges::sort(uses);
    Uses merged;
    for (const auto& [key, visits] : uses) {
      if (merged.empty() || merged.back().first != key) merged.emplace_back(key, 0);
      merged.back().second += visits;
    }
    uses = std::move(merged);
  }
  return all;
}

// All of them if they fit; else as evenly spread by use as may be, which keeps the much used.
std::vector<int64_t> pick_marks(const Uses& uses, size_t most) {
  double rest = 0;
  for (const auto& use : uses) rest += use.second;
  std::vector<int64_t> marks;
  double passed = 0;
  for (size_t i = 0; i < uses.size() && marks.size() < most; ++i) {
    const size_t room = most - marks.size();
    passed += uses[i].second;
    if (uses.size() - i > room && passed * static_cast<double>(room + 1) < rest) continue;
    marks.push_back(uses[i].first);
    rest -= std::exchange(passed, 0);
  }
  return marks;
}

void set_marks(Space& space, std::span<const Uses> uses, size_t most) {
  for (size_t a = 0; a < uses.size(); ++a) {
    space.axes[a].marks = pick_marks(uses[a], space.axes[a].categorical ? kMaxCategoryMarks : most);
  }
}

// The share of rows and trees for which exactly one sketched box encloses the row.
double settled_share(const Survey& survey, const Space& space, std::span<const KeyedRow> rows) {
  constexpr size_t kMost = 16;
  double settled = 0;
  double tried = 0;
  for (const Sketch& sketch : survey.sketches().first(std::min(kMost, survey.sketches().size()))) {
    const std::vector<Box> boxes = boxes_of(sketch.shape, space);
    const std::vector<uint32_t> leaves = leaf_nodes(sketch.shape);
    for (const KeyedRow& row : rows.first(std::min(kMost, rows.size()))) {
      const Point point = space.point(row.keys.data());
      const auto encloses = [&](uint32_t node) { return boxes[node].encloses(space, point); };
      settled += std::ranges::count_if(leaves, encloses) == 1 ? 1 : 0;
      ++tried;
    }
  }
  return settled / std::max(tried, 1.0);
}

void set_places(Space& space, std::span<const KeyedRow> rows) {
  for (size_t a = 0; a < std::min(space.axes.size(), kMaxCurveAxes); ++a) {
    Axis& axis = space.axes[a];
    // A little for each bin keeps apart those that no row falls in.
    const size_t bins = axis.marks.size() + 2;
    std::vector<double> counts(bins, (1 + 0.1 * rows.size()) / static_cast<double>(bins));
    counts.back() = 0;
    for (const KeyedRow& row : rows) {
      const int64_t key = row.keys[axis.slot];
      ++counts[key == kMissingKey<int64_t> ? bins - 1 : axis.bin(key)];
    }
    const double scale = UINT16_MAX / std::reduce(counts.begin(), counts.end());
    double below = 0;
    for (const double count : counts) {
      axis.places.push_back(static_cast<uint16_t>((below + count / 2) * scale));
      below += count;
    }
  }
}

}  // namespace

Space choose_axes(const Survey& survey, std::span<const KeyedRow> rows) {
  constexpr double kWorthWiderBoxes = 0.1;
  constexpr size_t kFileBytesPerMark = 1024;
  Space space = most_tested(survey);
  if (space.axes.empty()) return space;
  const std::vector<Uses> uses = uses_by_axis(survey, space);
  Space wide = space;
  set_marks(space, uses, kMaxNarrowMarks);
  set_marks(wide, uses, std::min(survey.bytes() / kFileBytesPerMark / uses.size(), kMaxMarks));
  if (wide.is_wide() &&
      settled_share(survey, wide, rows) > settled_share(survey, space, rows) + kWorthWiderBoxes) {
    space = std::move(wide);
  }
  set_places(space, rows);
  return space;
}

}  // namespace deepwood

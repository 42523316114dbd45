#pragma once

#include <cstdint>
#include <vector>

#include "accel/cpu/lane_sets.h"
#include "accel/cpu/threshold_catalog.h"
#include "accel/kernel.h"

// The kernel for one row or a few, on small trees of any shape: a tree in each byte lane, and the
// row's ranks in a table that a byte permute reads.
//
// Number a tree's leaves from left to right, and its splits by the first leaf to their right. If
// split k sends the row right, that rules out the leaves to its left, from some `first` up to k.
// The row's leaf is the first that no split rules out. One pass from the last split down finds it,
// and carries only the least `first` so far.
namespace deepwood {

inline constexpr size_t kMaxLaneSplits = 255;

// Split k of 64 trees; a group has them from the last down. `marks` and `firsts` are offset by
// -128, since bytes compare as signed.
struct alignas(64) LaneSplits {
  uint8_t inputs[kLanes];
  int8_t marks[kLanes];
  int8_t firsts[kLanes];
};

// A rank in the row's table.
struct LaneInput {
  uint32_t ruler;
  bool missing_left;
};

// Up to 64 trees, one after another.
struct LaneGroup {
  uint32_t splits;  // of the largest
  uint32_t runs;
};

// Trees of a group that add to the same place. Their leaves lie sum by sum, and then tree by tree,
// unless they lie side by side.
struct LaneRun {
  Destination to;
  uint32_t trees;
  uint32_t leaves;     // room for each tree's
  size_t first_value;  // among those of its precision; a linear leaf is a TermRun among the doubles
};

template <class Key>
struct LanesProgram {
  std::vector<SlotRuler<Key>> rulers;
  std::vector<LaneInput> inputs;
  std::vector<LaneSplits> splits;
  LaneSets sets;
  std::vector<LaneGroup> groups;
  std::vector<LaneRun> runs;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::vector<Term> terms;
  std::vector<double> weights;  // in the lanes' order, if any leaves are linear
  size_t raw_count = 0;
};

std::optional<Forecast> forecast_lanes(const Isa&, const Schema&, std::span<const TreeEntry>);
std::unique_ptr<Kernel> make_lanes(const Isa&, const Schema&, std::span<const TreeEntry>);

}  // namespace deepwood

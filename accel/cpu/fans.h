#pragma once

#include <cstdint>
#include <vector>

#include "accel/cpu/threshold_catalog.h"
#include "accel/cpu/walk.h"

// The interleaved walk in longer steps, for rows that fit a few registers. A fan is part of a tree,
// with a split in each 32-bit lane but the last. One permute brings every split its key, and one
// comparison decides them all. Counting from the left, the row leaves by the first exit that no
// split rules out by sending it right.
//
// A fan of n splits is 2n + 2 words, and its place is the middle. From there up lies a word for
// each exit. From there down lie the place of its children, and then the thresholds.
namespace deepwood {

// An exit's word also has the test of the split to its right.
inline constexpr uint32_t kFanSlots = 1 << 6;  // the slot is in the bits below
inline constexpr uint32_t kFanMissingLeft = 1 << 6;
inline constexpr uint32_t kFanLeaf = 1 << 7;
inline constexpr int kFanChildShift = 8;    // the child's place, counted from the children's
inline constexpr int kFanRulingShift = 17;  // a bit for each split that rules the exit out

// Double keys become ranks first, this many rows at a time.
inline constexpr size_t kFanRankedRows = 16;

struct FanProgram : WalkProgram {
  size_t slots = 0;
  std::vector<SlotRuler<int64_t>> rulers;
};

std::optional<Forecast> forecast_fans(const Isa&, const Schema&, std::span<const TreeEntry>);
std::unique_ptr<Kernel> make_fans(const Isa&, const Schema&, std::span<const TreeEntry>);

}  // namespace deepwood

#pragma once

#include "accel/cuda/bus_choice.h"
#include "accel/cuda/trees.h"

namespace deepwood::gpu {

// Where each array of a batch starts in a lane's memory on the device.
struct LaneLayout {
  explicit LaneLayout(const Placement& placement);

  size_t value_row_bytes;  // the most that a raw row may take, to be worth sending as it is
  size_t sum_stride;
  size_t values, keys, raw, sums, refused, scratch;
};

// The bytes of each sum that cross the bus.
size_t sum_bytes(const Schema& schema);

// The most that a chunk's ranks may take in pinned memory: no more than its keys.
size_t most_rank_bytes(const Placement& placement);

// What a program needs on the device beside its trees and lanes.
size_t table_bytes(const Schema& schema);

// `sends_ranks`, if set, overrides the choice.
std::unique_ptr<Program> make_program(Gpu& gpu, const Placement& placement,
                                      std::unique_ptr<Trees> trees,
                                      std::optional<bool> sends_ranks);

}  // namespace deepwood::gpu

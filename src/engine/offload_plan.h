#pragma once

#include <vector>

#include "accel/offload/costs.h"
#include "accel/offload/device.h"
#include "accel/offload/hot_top.h"
#include "src/engine/cell_store.h"
#include "src/engine/chunk.h"

namespace deepwood {

// How a model lies on a device.
struct OffloadPlan {
  Yield yield = Yield::kSums;
  TopLimits limits;              // for kTerminals
  std::vector<TreeEntry> trees;  // as the device gets them
  size_t device_room = 0;
  size_t lanes_each = 1;      // of a feeder
  size_t staging = 0;         // of a lane
  size_t host_memory = 0;     // while it is loaded
  size_t loading_memory = 0;  // more, while it loads
  Offer offer;
  Demand demand;

  Placement placement(const Schema& schema) const {
    return {schema, trees, yield, device_room, demand.chunk_rows, lanes_each * demand.feeders};
  }
};

struct OffloadRoom {
  size_t host = 0;
  size_t device = 0;
};

// The plan that scores a long run of rows like the job's fastest: the whole model, resident or
// streamed, or its hot tops. Throws kBudget or kUnsupported, with the reason, if none fits.
OffloadPlan plan_offload(const CellStore& store, const Job& job, const Device& device,
                         const DeviceTerms& terms, OffloadRoom room);

// What the model would ask of a device that holds all of it, for use before that is open.
Demand guess_demand(const CellStore& store, const DeviceTerms& terms);
// Splits that a row passes, on average.
double steps_per_row(std::span<const TreeEntry> trees);
double count_splits(std::span<const TreeEntry> trees);  // at least 1

// Roughly what the CPU's threads take for a job, once they have the kernel that the budget allows.
class CpuForecast {
 public:
  explicit CpuForecast(const CellStore& store);
  double seconds(size_t rows) const;

 private:
  const CellStore& store_;
  std::vector<Cost> kernels_;
  double host_seconds_;
  double stored_seconds_;
};

}  // namespace deepwood

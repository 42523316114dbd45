#pragma once

#include <span>
#include <vector>

#include "index/space.h"
#include "layout/write/forest_writer.h"
#include "layout/write/survey.h"

namespace deepwood {

// The best T-REX layout that simulation finds for a model, and how it compares with BLOCKSET.
struct TrexPlan {
  Space space;
  Comparison comparison;
  double reads_per_row = 0;  // for a row on its own
  bool wins = false;
  std::span<const KeyedRow> rows;  // of the sample, or else of `made_up`
  std::vector<KeyedRow> made_up;
  Reservation memory;
};

// The sample must outlive the plan, and the survey need not.
TrexPlan plan_trex(const Survey& survey, const Schema& schema, const WriteOptions& options,
                   Workload workload, Budget& budget);

}  // namespace deepwood

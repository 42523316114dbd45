#pragma once

#include <cstdint>
#include <functional>

#include "layout/model/head.h"
#include "src/rows/feature_program.h"

namespace deepwood {

enum class Output : uint8_t {
  kScore,    // after the link
  kMargin,   // before it
  kLabel,    // for each target, a position in Target::labels
  kLeaf,     // for each tree, the framework's number of the leaf
  kPerTree,  // for each tree, what it adds: a column for each sum that it feeds
  kShap,     // for each margin, what each column contributes, then the bias; see src/query/shap.h
};

// When labels and tolerances stop before the last tree.
enum class EarlyExit : uint8_t { kAuto /* where that saves time */, kAlways, kNever };

inline bool comes_from_sums(Output output) { return output < Output::kLeaf; }

struct Request {
  Output output = Output::kScore;
  // Row after row, each of Model::width(output) numbers. A bad row's are NaN.
  void* answers = nullptr;
  Precision answer_type = Precision::kFloat64;
  const double* offsets = nullptr;  // row after row, each of Model::width(Output::kMargin) numbers
  RowOptions rows;
  size_t chunk_rows = 0;    // the most rows to score at a time; 0: what the budget holds
  size_t rows_to_come = 0;  // a stream's estimate of its later rows, which helps the planner
  EarlyExit early_exit = EarlyExit::kAuto;
  // Unless 0, an averaging forest may answer from a sample of its trees, this close to the whole
  // forest's answer with probability `confidence`.
  double tolerance = 0;
  double confidence = 0.95;
  // Polled on the calling thread, between small pieces of work; true throws kCancelled.
  std::function<bool()> cancelled;
};

}  // namespace deepwood

#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "layout/model/schema.h"

// The head on intervals: whatever a row between two ends becomes, rounding included, lies between
// what they become. Equal ends give exactly what that row gives.
namespace deepwood {

// Whether `limit_steps` knows every one of the steps.
bool has_limits(std::span<const Step> steps);

// As run_steps, on both ends of one row. `scratch` holds twice as many numbers as the widest row.
void limit_steps(std::span<const Step> steps, Precision arithmetic, double* low, double* high,
                 size_t width, double* scratch);

// Takes the limits of one row's sums to those of its answer. The schema must outlive it.
class HeadLimits {
 public:
  static size_t memory_size(const Schema& schema) {
    return 4 * (schema.sum_count() + schema.head.spare_columns) * sizeof(double);
  }
  explicit HeadLimits(const Schema& schema);

  // A limit that is NaN is no limit.
  void set(size_t sum, double low, double high);
  // To margins, and then through `steps`. `offsets` is as in Request. Returns the width.
  size_t run(std::span<const Step> steps, const double* offsets, size_t row);

  double low(size_t column) const { return values_[column]; }
  double high(size_t column) const { return values_[stride_ + column]; }
  // After Head::label_steps: whether all that lies between the limits has the same labels.
  bool agree_on_labels() const;

 private:
  const Schema& schema_;
  size_t sums_;
  size_t stride_;
  std::vector<double> values_;  // the lower limits, the upper ones, and scratch
};

}  // namespace deepwood

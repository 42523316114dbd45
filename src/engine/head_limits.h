#pragma once

#include <cstddef>
#include <span>

#include "layout/model/head.h"

// The head on intervals: whatever a row between `low` and `high` becomes, rounding included, lies
// between what they become. Equal ends give exactly what that row gives.
namespace deepwood {

// Whether `limit_steps` knows every one of the steps.
bool has_limits(std::span<const Step> steps);

// As run_steps, on both ends of one row. `scratch` holds twice as many numbers as the widest row.
void limit_steps(std::span<const Step> steps, Precision arithmetic, double* low, double* high,
                 size_t width, double* scratch);

}  // namespace deepwood

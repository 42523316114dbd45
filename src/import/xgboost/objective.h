#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "layout/model/schema.h"

namespace deepwood::xgboost {

using Version = std::array<int, 3>;

// Sets the forest and the head. `base_score` has a value for each output, in the units of scores.
// Throws kUnsupported for an objective that it does not know.
void apply_objective(std::string_view name, const Version& version, std::vector<float> base_score,
                     Schema& schema);

}  // namespace deepwood::xgboost

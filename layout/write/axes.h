#pragma once

#include <span>

#include "index/space.h"
#include "layout/write/survey.h"

namespace deepwood {

// The space of the slots that the sketched splits test most, in that order. Its marks are those
// splits' thresholds, so most boxes need no rounding. The first kMaxCurveAxes have places: the
// quantiles of `rows`.
Space choose_axes(const Survey& survey, std::span<const KeyedRow> rows);

}  // namespace deepwood

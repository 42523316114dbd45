#pragma once

#include <cstddef>
#include <string_view>

#include "layout/model/head.h"

namespace deepwood::lightgbm {

// The head for an objective line such as "binary sigmoid:1". Throws kUnsupported for an objective
// that it does not know.
Head make_head(std::string_view objective, size_t outputs);

}  // namespace deepwood::lightgbm

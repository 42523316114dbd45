#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "src/query/shap.h"

namespace deepwood {

struct ExplainOptions {
  size_t top = 10;               // contributions to draw
  std::optional<size_t> margin;  // whose; by default the greatest
  std::vector<size_t> trees;     // whose paths to tell
};

// One row's prediction, for people: the answer, the largest contributions, what became of each
// column, and the paths. The text is safe for a terminal. Of `request`, only the offsets, the rule
// for unknown categories and `cancelled` count.
std::string explain(const Model& model, const Shap& shap, const Rows& row, const Request& request,
                    const ExplainOptions& options);

}  // namespace deepwood

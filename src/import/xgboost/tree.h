#pragma once

#include "src/import/json.h"
#include "src/import/tree_draft.h"

namespace deepwood::xgboost {

// Fills `draft` from one element of "trees", but for its output and weight.
SourceTree& read_tree(JsonValue json, TreeDraft& draft);

}  // namespace deepwood::xgboost

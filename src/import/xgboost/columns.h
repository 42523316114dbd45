#pragma once

#include <span>

#include "layout/model/schema.h"
#include "src/import/import.h"
#include "src/import/json.h"
#include "src/import/xgboost/objective.h"

namespace deepwood::xgboost {

// Gives the columns the names and the categories that the file has for them, if any.
void read_columns(JsonValue learner, JsonValue model, const Version& version,
                  const ImportOptions& options, std::span<Column> columns);

}  // namespace deepwood::xgboost

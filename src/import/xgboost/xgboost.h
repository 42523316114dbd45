#pragma once

#include "src/import/importer.h"

namespace deepwood {

// What XGBoost's save_model writes, as JSON or UBJSON, from version 1.0 on.
Schema import_xgboost(ModelFile& file, const ImportOptions& options, ModelSink& builder);

}  // namespace deepwood

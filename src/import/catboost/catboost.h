#pragma once

#include "src/import/importer.h"

namespace deepwood {

// The JSON that CatBoost's save_model(format="json") writes.
Schema import_catboost(ModelFile& file, const ImportOptions& options, ModelSink& builder);

}  // namespace deepwood

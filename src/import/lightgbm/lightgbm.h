#pragma once

#include "src/import/importer.h"

namespace deepwood {

// The text that LightGBM's save_model writes, in versions v2 to v4 of that format.
Schema import_lightgbm(ModelFile& file, const ImportOptions& options, ModelSink& builder);

}  // namespace deepwood

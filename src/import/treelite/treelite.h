#pragma once

#include <string_view>

#include "src/import/importer.h"

namespace deepwood {

// Whether a file that starts with these bytes is a Treelite checkpoint, of any version.
bool is_treelite(std::string_view start);

// The checkpoints of Treelite 4, scored in their own type: float32 or float64.
Schema import_treelite(ModelFile& file, const ImportOptions& options, ModelSink& builder);

}  // namespace deepwood

#pragma once

#include <string_view>

#include "src/import/importer.h"

namespace deepwood {

// Whether a file that starts with these bytes is an ONNX model.
bool is_onnx(std::string_view start);

// A graph around one of ONNX-ML's tree ensembles.
Schema import_onnx(ModelFile& file, const ImportOptions& options, ModelSink& builder);

}  // namespace deepwood

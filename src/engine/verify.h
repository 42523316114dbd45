#pragma once

#include <functional>

#include "src/engine/cell_store.h"

namespace deepwood {

// As Model::verify. It reads the file itself, not the cache's copy.
void verify_file(const CellStore& store, const std::function<void(double)>& progress);

}  // namespace deepwood

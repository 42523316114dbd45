#pragma once

#include <string>

#include "src/engine/model.h"

namespace deepwood::cli {

// What `inspect` prints for people. Text from the file is made safe for a terminal.
std::string model_overview(const Model& model);

}  // namespace deepwood::cli

#pragma once

#include <string>
#include <vector>

#include "src/engine/model.h"

// What every front end reports, as one line of JSON.
namespace deepwood {

// Model::stats. `unseen` maps a column's name, or its number, to its count, where that is not 0.
std::string stats_json(const Model& model);

// Model::summary, with the model's columns, outputs, labels and properties.
std::string inspect_json(const Model& model);

// The columns that T-REX's curve runs through.
std::vector<std::string> curve_names(const Comparison& comparison, const Schema& schema);

}  // namespace deepwood

#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "layout/model/builder.h"
#include "src/import/import.h"
#include "src/import/model_file.h"

// What the importers share. Each is a function that starts at the beginning of its file, calls
// ModelSink::begin_model, adds the trees and returns the schema. `import_file` does the rest: it
// applies ImportOptions::missing and ::unknown, ends the model, and adds the file's name to errors.
namespace deepwood {

using Importer = Schema (*)(ModelFile& file, const ImportOptions& options, ModelSink& builder);

// How many of a model's `total` iterations to keep, where `best` counts those up to its best one.
// A cut is recorded in the schema's properties, and a stop at the best is told to the user.
size_t choose_iterations(const ImportOptions& options, size_t total, std::optional<size_t> best,
                         Schema& schema);

// For a format, such as "an ONNX model", that does not say which trees make an iteration.
void refuse_iterations(const ImportOptions& options, std::string_view format);

// Runs `read`, and puts `place` before the message of any fault that it finds in the model.
void within(std::string_view place, const std::function<void()>& read);

// A choice among the labels 0 to `classes` - 1.
Target numbered_classes(size_t classes, Rule rule = Rule::kArgmax, double threshold = 0);

// Resizes `values`, after charging any growth to `memory`, which serves `values` alone.
template <class T>
void resize_charged(std::vector<T>& values, size_t size, Budget& budget, Reservation& memory,
                    std::string_view purpose) {
  if (size > values.capacity()) {
    const size_t capacity = std::max(size, values.capacity() + values.capacity() / 2);
    budget.grow(memory, capacity * sizeof(T), purpose);
    values.reserve(capacity);
  }
  values.resize(size);
}

}  // namespace deepwood

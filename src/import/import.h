#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "layout/model/builder.h"

namespace deepwood {

struct ImportOptions {
  static constexpr int64_t kBestIteration = 0;  // all, if the model names no best one
  static constexpr int64_t kAllIterations = -1;

  int64_t iterations = kBestIteration;  // or the first so many
  std::optional<double> missing = {};   // a value that also means missing
  std::optional<Unknown> unknown = {};  // overrides the framework's rule for unseen categories
  // Something that the user should know, such as a stop at the best iteration.
  std::function<void(const std::string&)> on_notice = {};
  // The share of the file that has been read. It may throw to stop.
  std::function<void(double)> on_progress = {};
};

// Recognises a model file by its content and streams it into `builder`, from begin_model to
// end_model. Errors name the file.
void import_file(const std::string& path, const ImportOptions& options, ModelSink& builder);

}  // namespace deepwood

#include "src/import/importer.h"

#include "io/base/error.h"

namespace deepwood {

size_t choose_iterations(const ImportOptions& options, size_t total, std::optional<size_t> best,
                         Schema& schema) {
  size_t kept = total;
  if (options.iterations == ImportOptions::kBestIteration) {
    kept = std::min(total, best.value_or(total));
    if (kept < total && options.on_notice) {
      options.on_notice(fmt::format(
          "stopping at the best iteration: {} of {} are kept; --iterations all keeps every one",
          kept, total));
    }
  } else if (options.iterations != ImportOptions::kAllIterations) {
    kept = static_cast<size_t>(options.iterations);
    if (kept > total) {
      fail(ErrorKind::kInvalidArgument, "{} iterations were asked for, but the model has {}",
           options.iterations, total);
    }
  }
  if (kept < total) schema.properties.push_back({"iterations", std::to_string(kept)});
  return kept;
}

void within(std::string_view place, const std::function<void()>& read) {
  try {
    read();
  } catch (const Error& error) {
    const ErrorKind kind = error.kind();
    if (kind != ErrorKind::kBadModel && kind != ErrorKind::kUnsupported &&
        kind != ErrorKind::kInvalidArgument) {
      throw;
    }
    fail(kind, "{}: {}", place, error.what());
  }
}

void refuse_iterations(const ImportOptions& options, std::string_view format) {
  if (options.iterations > 0) {
    fail(ErrorKind::kInvalidArgument,
         "{} does not record iterations; cut the model before it is converted", format);
  }
}

Target numbered_classes(size_t classes, Rule rule, double threshold) {
  Target target;
  target.rule = rule;
  target.threshold = threshold;
  for (size_t i = 0; i < classes; ++i) target.labels.push_back(std::to_string(i));
  return target;
}

}  // namespace deepwood

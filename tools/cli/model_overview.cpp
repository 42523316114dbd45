#include "tools/cli/model_overview.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "io/base/error.h"
#include "io/base/size.h"
#include "src/api/predict_file.h"
#include "src/api/report.h"
#include "src/rows/column_names.h"
#include "src/rows/files/printable.h"

namespace deepwood::cli {
namespace {

constexpr size_t kMostColumns = 50;
constexpr size_t kMostItems = 6;

std::string entry(std::string_view name, std::string_view value) {
  return fmt::format("  {:<20} {}\n", printable(name), printable(value));
}

template <class T>
std::string some_of(const std::vector<T>& items) {
  std::string text;
  for (size_t i = 0; i < std::min(items.size(), kMostItems); ++i) {
    text += fmt::format("{}{}", i > 0 ? ", " : "", items[i]);
  }
  return items.size() > kMostItems ? text + ", ..." : text;
}

std::string forest(const Model& model, const Summary& summary) {
  std::string text = "Model\n";
  for (const Property& property : model.schema().properties) {
    text += entry(property.key, property.value);
  }
  return text + entry("trees", std::to_string(summary.trees)) +
         entry("splits", std::to_string(summary.splits)) +
         entry("greatest depth", std::to_string(summary.max_depth));
}

std::string kind_of(const Column& column) {
  if (column.coding == Coding::kNumber) return "number";
  if (column.coding == Coding::kHash) return "category, as text";
  return fmt::format("{} categories: {}", column.names.size() + column.values.size(),
                     column.names.empty() ? some_of(column.values) : some_of(column.names));
}

std::string columns(const Schema& schema) {
  const size_t count = schema.columns.size();
  std::string text = fmt::format("Columns: {}, matched by {}\n", count,
                                 has_column_names(schema) ? "name or position" : "position");
  const std::vector<bool> used = used_columns(schema);
  for (size_t i = 0; i < std::min(count, kMostColumns); ++i) {
    const Column& column = schema.columns[i];
    text += entry(column.name.empty() ? std::to_string(i) : column.name,
                  kind_of(column) + (used[i] ? "" : " (no tree uses it)"));
  }
  if (count > kMostColumns) {
    text += fmt::format("  and {} more, which --json lists\n", count - kMostColumns);
  }
  return text;
}

std::string outputs(const Model& model) {
  std::string text = "Outputs\n";
  const auto add = [&](std::string_view name, Output output) {
    try {
      const size_t width = model.width(output);
      text += entry(name, fmt::format("{} column{}", width, width == 1 ? "" : "s"));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInvalidArgument) throw;  // the model has no such output
    }
  };
  add("score", Output::kScore);
  add("margin", Output::kMargin);
  for (const Target& target : model.schema().head.targets) {
    text +=
        entry("label", fmt::format("one of {}: {}", target.labels.size(), some_of(target.labels)));
  }
  add("leaf", Output::kLeaf);
  add("per-tree", Output::kPerTree);
  return text;
}

std::string memory(const Model& model, const Summary& summary) {
  const size_t buffers = least_file_memory(model, Output::kScore);
  const auto line = [&](std::string_view name, size_t bytes, double reads) {
    return entry(name, fmt::format("{:>7}  about {:.0f} reads for a row on its own",
                                   format_size(bytes + buffers), reads));
  };
  return "Budgets for predict --memory\n" +
         line("smallest workable", summary.least_memory, summary.cold_reads_per_row) +
         line("tree tops in RAM", summary.canopy_memory, summary.reads_per_row) +
         entry("everything in RAM",
               fmt::format("{:>7}  no reads", format_size(summary.resident_memory + buffers)));
}

std::string layouts(const Summary& summary, const Schema& schema) {
  if (!summary.comparison) return "";
  const Comparison& comparison = *summary.comparison;
  const auto line = [&](std::string_view name, const RowCost& cost) {
    const auto bytes = static_cast<size_t>(std::fmin(std::fmax(cost.bytes, 0), kMaxFileSize));
    return entry(name,
                 fmt::format("{:7.1f} reads  {:>7}  {:7.1f} us{}", cost.reads, format_size(bytes),
                             cost.seconds * 1e6, name == summary.layout ? "  (this file)" : ""));
  };
  std::string text =
      fmt::format("Layouts, simulated on {}: a row {}, from flash\n",
                  comparison.sampled ? "the sample" : "rows made up from the model",
                  comparison.workload == Workload::kBatch ? "of a batch" : "on its own") +
      line("blockset", comparison.blockset) + line("trex", comparison.trex) +
      entry("trex's cells", "up to " + format_size(comparison.cell_size));
  if (!comparison.curve.empty()) {
    text +=
        entry("trex's curve", fmt::format("{}", fmt::join(curve_names(comparison, schema), ", ")));
  }
  if (summary.index_bytes == 0) return text;
  return text +
         entry("box index", fmt::format("tests {:.0f} pages a row, and settles {:.0f} of {} trees",
                                        summary.pages_per_row,
                                        summary.trees - summary.unsettled_per_row, summary.trees));
}

std::string file(const Summary& summary) {
  const auto part = [&](std::string_view name, uint64_t bytes) {
    const double share = static_cast<double>(bytes) / static_cast<double>(summary.file_bytes);
    return entry(name, fmt::format("{:>7}  {:3.0f}%", format_size(bytes), 100 * share));
  };
  return fmt::format("File: {}\n", format_size(summary.file_bytes)) +
         entry("format", fmt::format("version {}, id {}", summary.format_version, summary.id)) +
         entry("layout", fmt::format("{}, {} cells in {} blocks of {}", summary.layout,
                                     summary.cells, summary.compressed ? "compressed" : "plain",
                                     format_size(summary.block_size))) +
         part("tree tops", summary.canopy_bytes) + part("cells", summary.cell_bytes) +
         part("cover, leaf numbers", summary.note_bytes) +
         (summary.index_bytes > 0 ? part("box index", summary.index_bytes) : "") +
         part("tables", summary.table_bytes) + part("padding", summary.padding_bytes);
}

}  // namespace

std::string model_overview(const Model& model) {
  const Summary summary = model.summary();
  return forest(model, summary) + columns(model.schema()) + outputs(model) +
         memory(model, summary) + layouts(summary, model.schema()) + file(summary);
}

}  // namespace deepwood::cli

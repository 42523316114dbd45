#include "src/api/report.h"

#include <array>
#include <map>
#include <nlohmann/json.hpp>

#include "src/engine/cell_store.h"

namespace deepwood {
namespace {

using Json = nlohmann::ordered_json;

// Names come from users' files, which are not always valid UTF-8.
std::string to_line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json describe_columns(const Model& model) {
  static constexpr std::array kCodings = {"number", "names", "values", "hash"};
  Json columns = Json::array();
  for (const Column& column : model.schema().columns) {
    Json entry;
    entry["name"] = column.name;
    entry["coding"] = kCodings.at(static_cast<size_t>(column.coding));
    entry["categories"] = column.names.size() + column.values.size();
    entry["used"] = model.features().uses(columns.size());
    columns.push_back(std::move(entry));
  }
  return columns;
}

Json describe_targets(const Head& head) {
  static constexpr std::array kTypes = {"integer", "real", "text", "boolean"};
  Json targets = Json::array();
  for (const Target& target : head.targets) {
    Json entry;
    entry["type"] = kTypes.at(static_cast<size_t>(target.type));
    entry["labels"] = target.labels;
    targets.push_back(std::move(entry));
  }
  return targets;
}

Json describe_comparison(const Comparison& comparison, const Schema& schema) {
  const auto describe = [](const RowCost& cost) {
    return Json{{"reads", cost.reads}, {"bytes", cost.bytes}, {"seconds", cost.seconds}};
  };
  Json json;
  json["for"] = comparison.workload == Workload::kBatch ? "batch" : "latency";
  json["sampled"] = comparison.sampled;
  json["blockset"] = describe(comparison.blockset);
  json["trex"] = describe(comparison.trex);
  json["cell_size"] = comparison.cell_size;
  json["curve"] = curve_names(comparison, schema);
  return json;
}

Json describe_offload(const OffloadStats& stats) {
  Json json;
  json["hardware"] = stats.hardware;
  json["placement"] = stats.placement;
  json["rows"] = stats.work.rows;
  if (stats.work.cycles > 0) json["cycles"] = stats.work.cycles;
  for (size_t stage = 0; stage < kStageNames.size(); ++stage) {
    json["seconds"][std::string(kStageNames[stage])] = stats.work.seconds[stage];
  }
  return json;
}

// Appends, since the ordered kind's own insertion looks at every earlier key.
Json to_object(const std::map<std::string, Json>& members) {
  Json::object_t object;
  for (const auto& [key, value] : members) object.emplace_back(key, value);
  return object;
}

}  // namespace

std::vector<std::string> curve_names(const Comparison& comparison, const Schema& schema) {
  std::vector<std::string> names;
  for (const uint32_t number : comparison.curve) {
    const Slot& slot = schema.slots[number];
    const bool is_column = slot.kind != SlotKind::kCounter;
    const std::string name = is_column ? schema.columns[slot.source].name : "";
    names.push_back(
        name.empty() ? fmt::format("{} {}", is_column ? "column" : "counter", slot.source) : name);
  }
  return names;
}

std::string stats_json(const Model& model) {
  const Stats stats = model.stats();
  std::map<std::string, Json> unseen;
  for (size_t column = 0; column < stats.unseen.size(); ++column) {
    if (stats.unseen[column] == 0) continue;
    const std::string& name = model.schema().columns[column].name;
    unseen[name.empty() ? std::to_string(column) : name] = stats.unseen[column];
  }
  Json json;
  json["rows"] = stats.rows;
  json["seconds"] = stats.seconds;
  json["reads"] = stats.reads;
  json["bytes_read"] = stats.bytes_read;
  json["cache_hits"] = stats.cache_hits;
  json["peak_memory"] = stats.peak_memory;
  json["io"] = stats.io;
  json["kernel"] = stats.kernel;
  json["locator"] = model.store().locators.latest();
  json["device"] = stats.device;
  if (!stats.offload.error.empty()) json["device_error"] = stats.offload.error;
  if (!stats.offload.device.empty()) json["offload"] = describe_offload(stats.offload);
  json["unseen"] = to_object(unseen);
  return to_line(json);
}

std::string inspect_json(const Model& model) {
  const Summary summary = model.summary();
  const Schema& schema = model.schema();
  std::map<std::string, Json> properties;
  for (const Property& property : schema.properties) properties[property.key] = property.value;
  Json json;
  json["format_version"] = summary.format_version;
  json["id"] = summary.id;
  json["layout"] = summary.layout;
  json["compressed"] = summary.compressed;
  json["block_size"] = summary.block_size;
  json["cell_size"] = summary.cell_size;
  json["trees"] = summary.trees;
  json["splits"] = summary.splits;
  json["cells"] = summary.cells;
  json["max_depth"] = summary.max_depth;
  json["canopy_bytes"] = summary.canopy_bytes;
  json["cell_bytes"] = summary.cell_bytes;
  json["note_bytes"] = summary.note_bytes;
  json["index_bytes"] = summary.index_bytes;
  json["table_bytes"] = summary.table_bytes;
  json["padding_bytes"] = summary.padding_bytes;
  json["file_bytes"] = summary.file_bytes;
  json["least_memory"] = summary.least_memory;
  json["canopy_memory"] = summary.canopy_memory;
  json["resident_memory"] = summary.resident_memory;
  json["reads_per_row"] = summary.reads_per_row;
  json["cold_reads_per_row"] = summary.cold_reads_per_row;
  json["index_pages_per_row"] = summary.pages_per_row;
  json["unsettled_trees_per_row"] = summary.unsettled_per_row;
  json["comparison"] =
      summary.comparison ? describe_comparison(*summary.comparison, schema) : Json();
  json["score_type"] = schema.head.arithmetic == Precision::kFloat32 ? "float32" : "float64";
  json["scores"] = model.width(Output::kScore);
  json["margins"] = model.width(Output::kMargin);
  json["targets"] = describe_targets(schema.head);
  json["properties"] = to_object(properties);
  json["columns"] = describe_columns(model);
  return to_line(json);
}

}  // namespace deepwood

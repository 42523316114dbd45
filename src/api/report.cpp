#include "src/api/report.h"

#include <array>
#include <map>
#include <nlohmann/json.hpp>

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

// Appends, since the ordered kind's own insertion looks at every earlier key.
Json to_object(const std::map<std::string, Json>& members) {
  Json::object_t object;
  for (const auto& [key, value] : members) object.emplace_back(key, value);
  return object;
}

}  // namespace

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
  json["device"] = stats.device;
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
  json["trees"] = summary.trees;
  json["splits"] = summary.splits;
  json["cells"] = summary.cells;
  json["max_depth"] = summary.max_depth;
  json["canopy_bytes"] = summary.canopy_bytes;
  json["cell_bytes"] = summary.cell_bytes;
  json["note_bytes"] = summary.note_bytes;
  json["table_bytes"] = summary.table_bytes;
  json["padding_bytes"] = summary.padding_bytes;
  json["file_bytes"] = summary.file_bytes;
  json["least_memory"] = summary.least_memory;
  json["canopy_memory"] = summary.canopy_memory;
  json["resident_memory"] = summary.resident_memory;
  json["reads_per_row"] = summary.reads_per_row;
  json["cold_reads_per_row"] = summary.cold_reads_per_row;
  json["score_type"] = schema.head.arithmetic == Precision::kFloat32 ? "float32" : "float64";
  json["scores"] = model.width(Output::kScore);
  json["margins"] = model.width(Output::kMargin);
  json["targets"] = describe_targets(schema.head);
  json["properties"] = to_object(properties);
  json["columns"] = describe_columns(model);
  return to_line(json);
}

}  // namespace deepwood

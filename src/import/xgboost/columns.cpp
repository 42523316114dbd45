#include "src/import/xgboost/columns.h"

#include <algorithm>
#include <string>

#include "io/base/error.h"

namespace deepwood::xgboost {
namespace {

// Calls `read` for each column, unless the list is absent or empty.
void read_by_column(std::optional<JsonValue> list, std::span<Column> columns,
                    void (*read)(JsonValue, Column&)) {
  if (!list || list->size() == 0) return;
  if (list->size() != columns.size()) {
    fail(ErrorKind::kBadModel, "\"{}\" has {} entries for {} features", list->key(), list->size(),
         columns.size());
  }
  auto column = columns.begin();
  for (const JsonValue entry : *list) read(entry, *column++);
}

void read_categories(JsonValue json, Column& column) {
  const JsonValue values = json["values"];
  if (const std::optional<JsonValue> offsets = json.find("offsets")) {
    std::string bytes;
    for (const JsonValue byte : values) bytes.push_back(static_cast<char>(byte.integer<int16_t>()));
    for (size_t i = 1; i < offsets->size(); ++i) {
      const auto begin = offsets->at(i - 1).integer<uint32_t>();
      const auto end = offsets->at(i).integer<uint32_t>();
      if (begin > end || end > bytes.size()) {
        fail(ErrorKind::kBadModel, "the offsets of the category names are out of range");
      }
      column.names.push_back(bytes.substr(begin, end - begin));
    }
    if (!column.names.empty()) column.coding = Coding::kNames;
  } else {
    for (const JsonValue value : values) column.values.push_back(value.number());
    if (!column.values.empty()) column.coding = Coding::kValues;
  }
  if (column.coding != Coding::kNumber) column.unknown = Unknown::kError;
}

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
}

// XGBoost measured pandas' names in characters and stored them as bytes, so from the first name
// that is not ASCII on they are cut in the wrong places. One could even match another category.
void drop_garbled_names(Column& column, size_t index, const ImportOptions& options) {
  const auto garbled = std::ranges::find_if_not(column.names, is_ascii);
  if (garbled == column.names.end()) return;
  if (options.on_notice) {
    options.on_notice(fmt::format(
        "column {}: XGBoost before 3.4 garbles category names once one is not ASCII, so the last "
        "{} of {} count as unknown; give codes in an array, or train with XGBoost 3.4",
        column.name.empty() ? std::to_string(index) : '"' + column.name + '"',
        column.names.end() - garbled, column.names.size()));
  }
  column.names.erase(garbled, column.names.end());
}

}  // namespace

void read_columns(JsonValue learner, JsonValue model, const Version& version,
                  const ImportOptions& options, std::span<Column> columns) {
  read_by_column(learner.find("feature_names"), columns,
                 [](JsonValue name, Column& column) { column.name = name.string(); });
  if (const std::optional<JsonValue> categories = model.find("cats")) {
    read_by_column(categories->find("enc"), columns, read_categories);
  }
  if (version >= Version{3, 4, 0}) return;
  for (size_t i = 0; i < columns.size(); ++i) drop_garbled_names(columns[i], i, options);
}

}  // namespace deepwood::xgboost

#include "src/import/lightgbm/categories.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "io/base/error.h"
#include "src/import/lightgbm/text.h"
#include "src/import/number.h"

namespace deepwood::lightgbm {
namespace {

// Whether a feature could be the column of a list of that many categories. An ordered category
// column has a list too, yet is split as the number that its code is.
using Fits = bool (*)(const FeatureInfo& feature, int64_t size);

bool is_possible(const FeatureInfo& feature, int64_t size) {
  return feature.could_be_codes && feature.greatest < size;
}
bool is_categorical(const FeatureInfo& feature, int64_t size) {
  return feature.categorical && is_possible(feature, size);
}
bool is_likely(const FeatureInfo& feature, int64_t size) {
  return is_possible(feature, size) &&
         (feature.categorical || (feature.from_zero && feature.greatest == size - 1));
}

// By list: its column if all placements agree on it, or else kUnplaced.
using Placement = std::vector<size_t>;
constexpr size_t kUnplaced = SIZE_MAX;

// Every placement lies between the one furthest left and the one furthest right.
std::optional<Placement> place(std::span<const int64_t> sizes,
                               std::span<const FeatureInfo> features, Fits fits) {
  Placement placement;
  for (size_t column = 0; column < features.size() && placement.size() < sizes.size(); ++column) {
    if (fits(features[column], sizes[placement.size()])) placement.push_back(column);
  }
  if (placement.size() < sizes.size()) return std::nullopt;
  size_t column = features.size();
  for (size_t list = sizes.size(); list-- > 0;) {
    do {
      --column;
    } while (!fits(features[column], sizes[list]));
    if (placement[list] != column) placement[list] = kUnplaced;
  }
  return placement;
}

void read_list(JsonValue list, Column& column) {
  bool text = false;
  for (const JsonValue category : list) text |= category.type() == JsonType::kString;
  for (const JsonValue category : list) {
    if (!text) {
      column.values.push_back(category.number());
    } else if (category.type() == JsonType::kString) {
      column.names.emplace_back(category.string());
    } else {
      column.names.push_back(fmt::format("{}", category.number()));
    }
  }
  column.coding = text ? Coding::kNames : Coding::kValues;
}

bool equals_its_codes(const Column& column) {
  double code = 0;
  return std::ranges::all_of(column.values, [&](double value) { return value == code++; });
}

}  // namespace

FeatureInfo parse_feature_info(std::string_view word) {
  FeatureInfo info;
  if (word == "none") return info;
  info.categorical = !word.starts_with('[');
  if (!info.categorical) word = word.substr(1, word.size() - 2);
  for_each_word(word, ':', [&](std::string_view text) {
    const auto value = parse_number<double>(text, "feature_infos");
    if (value == 0) info.from_zero = true;
    if (value >= 0 && value <= INT32_MAX && value == std::floor(value)) {
      info.greatest = std::max(info.greatest, static_cast<int64_t>(value));
    } else if (!info.categorical) {
      info.could_be_codes = false;
    }
  });
  return info;
}

void place_categories(JsonValue lists, std::span<const FeatureInfo> features,
                      const ImportOptions& options, std::span<Column> columns) {
  std::vector<int64_t> sizes;
  for (const JsonValue list : lists) sizes.push_back(static_cast<int64_t>(list.size()));
  std::optional<Placement> certain = place(sizes, features, is_categorical);
  if (!certain) certain = place(sizes, features, is_possible);
  const std::optional<Placement> likely = place(sizes, features, is_likely);

  size_t index = 0;
  size_t unplaced = 0;
  for (const JsonValue list : lists) {
    Column coded;
    read_list(list, coded);
    size_t column = certain ? (*certain)[index] : kUnplaced;
    // Names in the wrong column end in an error, as text is no number. Numbers would not.
    if (column == kUnplaced && likely && coded.coding == Coding::kNames) column = (*likely)[index];
    ++index;
    if (list.size() == 0) continue;
    if (column != kUnplaced) {
      coded.name = std::move(columns[column].name);
      columns[column] = std::move(coded);
    } else if (coded.coding == Coding::kNames) {
      ++unplaced;
    } else if (!equals_its_codes(coded)) {
      fail(ErrorKind::kUnsupported,
           "the file does not say which column has list {} of pandas_categorical, and its numbers "
           "would be mistaken for codes; delete the file's last line, and give every category "
           "column as codes (pandas' .cat.codes)",
           index);
    }
  }
  if (unplaced != 0 && options.on_notice) {
    options.on_notice(fmt::format(
        "the file does not say which columns have {} of its {} lists of category names; give those "
        "columns as codes (pandas' .cat.codes)",
        unplaced, sizes.size()));
  }
}

}  // namespace deepwood::lightgbm

#include "src/import/catboost/features.h"

#include <algorithm>
#include <string>

#include "io/base/error.h"

namespace deepwood {
namespace {

template <class Feature>
Feature& pick(std::vector<Feature>& features, JsonValue index) {
  const auto at = index.integer<size_t>();
  if (at >= features.size()) {
    fail(ErrorKind::kBadModel, "\"{}\" is {}, but there are only {} such features", index.key(), at,
         features.size());
  }
  return features[at];
}

void refuse_unknown_kinds(JsonValue info) {
  for (const JsonValue list : info) {
    const std::string_view kind = list.key();
    if (kind != "float_features" && kind != "categorical_features" && kind != "ctrs" &&
        count_of(list) != 0) {
      fail(ErrorKind::kUnsupported,
           "CatBoost's \"{:.40}\" are not supported; train on numbers and categories only", kind);
    }
  }
}

std::string_view name_of(JsonValue feature) {
  for (const std::string_view key : {"feature_name", "feature_id"}) {
    if (const std::optional<JsonValue> name = feature.find(key)) return name->string();
  }
  return {};
}

// Columns that had no names in training may come back named by their positions.
void drop_invented_names(std::vector<Column>& columns) {
  bool invented = true;
  bool partial = false;
  for (size_t i = 0; i < columns.size(); ++i) {
    invented = invented && columns[i].name == std::to_string(i);
    partial = partial || columns[i].name.empty();
  }
  if (!invented && !partial) return;
  for (Column& column : columns) column.name.clear();
}

}  // namespace

CatBoostFeatures::CatBoostFeatures(JsonValue info, std::vector<Column>& columns, Budget& budget) {
  refuse_unknown_kinds(info);
  const std::optional<JsonValue> numbers = find_list(info, "float_features");
  const std::optional<JsonValue> categories = find_list(info, "categorical_features");
  const size_t count = (numbers ? numbers->size() : 0) + (categories ? categories->size() : 0);
  memory_ = budget.reserve(count * (sizeof(Column) + sizeof(Category)), "the model's columns");
  columns.resize(count);

  std::vector<bool> taken(count);
  const auto place = [&](JsonValue feature, size_t position) {
    const auto column = feature["flat_feature_index"].integer<uint32_t>();
    if (column >= count || taken[column] ||
        feature["feature_index"].integer<size_t>() != position) {
      fail(ErrorKind::kBadModel, "in \"{}\", feature {} is out of order, or its column {} of {} is",
           feature.key(), position, column, count);
    }
    taken[column] = true;
    columns[column].name = name_of(feature);
    return column;
  };

  if (numbers) {
    for (const JsonValue feature : *numbers) {
      const std::string_view rule = feature["nan_value_treatment"].string();
      if (rule != "AsIs" && rule != "AsFalse" && rule != "AsTrue") {
        fail(ErrorKind::kUnsupported, "nan_value_treatment \"{:.40}\" is not supported", rule);
      }
      numbers_.push_back({place(feature, numbers_.size()), rule == "AsTrue", {}});
      split_count_ += count_of(feature["borders"]);
    }
  }
  if (categories) {
    for (const JsonValue feature : *categories) {
      Category category{place(feature, categories_.size()), {}, {}};
      columns[category.column].coding = Coding::kHash;
      columns[category.column].unknown = Unknown::kOther;
      if (const std::optional<JsonValue> values = find_list(feature, "values")) {
        for (const JsonValue value : *values) category.hashes.push_back(hash_of(value));
        std::ranges::sort(category.hashes);
        split_count_ += values->size();
      }
      categories_.push_back(std::move(category));
    }
  }
  drop_invented_names(columns);
}

CatBoostFeatures::Number& CatBoostFeatures::number(JsonValue split) {
  return pick(numbers_, split["float_feature_index"]);
}

CatBoostFeatures::Category& CatBoostFeatures::category(JsonValue split) {
  return pick(categories_, split["cat_feature_index"]);
}

}  // namespace deepwood

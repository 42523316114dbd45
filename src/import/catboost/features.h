#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "layout/model/schema.h"
#include "src/import/json.h"

namespace deepwood {

// CatBoost writes an empty list as null.
inline size_t count_of(JsonValue list) { return list.type() == JsonType::kNull ? 0 : list.size(); }

// The list under `key`, unless it is absent or empty.
inline std::optional<JsonValue> find_list(JsonValue object, std::string_view key) {
  const std::optional<JsonValue> list = object.find(key);
  return list && count_of(*list) != 0 ? list : std::nullopt;
}

inline float float_of(JsonValue value) { return static_cast<float>(value.number()); }

// The file has a category's hash as a signed number; a column decodes to the unsigned one.
inline double hash_of(JsonValue value) { return static_cast<uint32_t>(value.integer<int32_t>()); }

// A model's columns. CatBoost numbers those of numbers and those of categories separately.
class CatBoostFeatures {
 public:
  struct Number {
    uint32_t column = 0;
    bool missing_is_above = false;
    std::optional<uint32_t> slot;
  };
  struct Category {
    uint32_t column = 0;
    std::vector<double> hashes;  // that one-hot splits test, ascending
    std::optional<uint32_t> slot;
  };

  // Reads "features_info", and fills in `columns`.
  CatBoostFeatures(JsonValue info, std::vector<Column>& columns, Budget& budget);

  // The feature that a split, or an element of a combination, names.
  Number& number(JsonValue split);
  Category& category(JsonValue split);

  // The borders and one-hot values of all features, which "split_index" counts before the CTRs'.
  size_t split_count() const { return split_count_; }

 private:
  Reservation memory_;
  std::vector<Number> numbers_;
  std::vector<Category> categories_;
  size_t split_count_ = 0;
};

}  // namespace deepwood

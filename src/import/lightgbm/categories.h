#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "layout/model/schema.h"
#include "src/import/import.h"
#include "src/import/json.h"

namespace deepwood::lightgbm {

// What the file says of the values that one feature had in training.
struct FeatureInfo {
  bool categorical = false;
  bool from_zero = false;  // its least value was 0
  bool could_be_codes = true;
  int64_t greatest = -1;  // -1 if unknown
};

// From one word of feature_infos: "none", a range such as "[0:9.5]", or codes such as "-1:0:2".
FeatureInfo parse_feature_info(std::string_view word);

// The file has a list of categories for each pandas category column, in order, but not the
// positions of those columns. Works them out, and gives the columns their categories.
void place_categories(JsonValue lists, std::span<const FeatureInfo> features,
                      const ImportOptions& options, std::span<Column> columns);

}  // namespace deepwood::lightgbm
